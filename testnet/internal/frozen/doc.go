// Package frozen holds a build to what earlier releases promised: their names, and
// the folders, saves, invites and conversations that they made. It has only tests.
// docs/reference/compatibility.md says what is promised.
package frozen
