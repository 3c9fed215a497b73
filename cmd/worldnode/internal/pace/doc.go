// Package pace fits Go's runtime to a process that runs beside a game: how far
// the heap may grow, and how many threads run at once.
package pace
