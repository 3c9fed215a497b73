// Package spelling finds the name that a misspelt word was meant to be.
//
// It is under routes because every other layer may import that one.
package spelling

import (
	"fmt"
	"strings"
)

// maxWord bounds the work. No name is nearly as long.
const maxWord = 80

// DidYouMean returns a remark to put after a misspelt word, or "" if none of the
// names is close to it.
func DidYouMean(word string, names []string) string {
	if name := Closest(word, names); name != "" {
		return fmt.Sprintf(" (did you mean %q?)", name)
	}
	return ""
}

// Closest returns the name that word is most likely a slip for, or "". Failing
// a near spelling it takes a longer or shorter form: "moderator", "scope".
func Closest(word string, names []string) string {
	if len(word) > maxWord {
		return ""
	}
	word = strings.ToLower(strings.TrimSpace(word))
	best, least := "", min(len(word)/4+1, 2)+1
	for _, name := range names {
		if d := editDistance(word, name); d < least {
			best, least = name, d
		}
	}
	if best != "" || len(word) < 3 {
		return best
	}
	for _, name := range names {
		if strings.HasPrefix(word, name) || strings.HasPrefix(name, word) || strings.HasSuffix(name, "_"+word) {
			return name
		}
	}
	return ""
}

// editDistance counts the bytes to insert, delete, replace or swap with a neighbour to
// turn a into b: the Damerau-Levenshtein distance, in its optimal string alignment form.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
