// Package state is what a room holds: signed commits, the durable log that
// indexes them, and the realtime keys of the members who are online.
//
// Rules take the time from their caller. A log's content is a function of the
// entries and commits that it holds, whatever order they came in.
package state
