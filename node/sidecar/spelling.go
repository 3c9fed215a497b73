package sidecar

import (
	"fmt"
	"strings"
)

// didYouMean returns a remark to put after an unknown name, or "" if no known one is close.
func didYouMean(word string, names []string) string {
	const longest = 64
	if len(word) > longest || word == "" {
		return ""
	}
	best, least := "", len(word)/4+3
	for _, name := range names {
		if d := unshared(strings.ToLower(word), name); d < least {
			best, least = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

// unshared counts the bytes of a and b that are outside their longest common subsequence.
func unshared(a, b string) int {
	row := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			if a[i] == b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], max(diagonal, row[j], row[j+1])
		}
	}
	return len(a) + len(b) - 2*row[len(b)]
}
