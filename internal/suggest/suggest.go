// Package suggest names the valid word that a mistyped one was probably meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestCompared bounds the quadratic comparison against absurd input.
const longestCompared = 256

// Nearest returns the valid word that is the fewest edits from word, ignoring case.
func Nearest[S ~string](word string, valid []S) S {
	if len(valid) == 0 {
		return ""
	}
	word = strings.ToLower(word[:min(len(word), longestCompared)])
	distance := func(s S) int { return levenshtein.ComputeDistance(word, strings.ToLower(string(s))) }
	return slices.MinFunc(valid, func(a, b S) int { return distance(a) - distance(b) })
}

// OneOf returns the valid word that equals word but for case and surrounding space. Its error names
// the nearest valid word and lists the rest; what says which sort of word was expected.
func OneOf[S ~string](what, word string, valid []S) (S, error) {
	word = strings.TrimSpace(word)
	names := make([]string, len(valid))
	for i, candidate := range valid {
		if strings.EqualFold(word, string(candidate)) {
			return candidate, nil
		}
		names[i] = string(candidate)
	}
	return "", fmt.Errorf("unknown %s %.128q: did you mean %q? (valid: %s)",
		what, word, Nearest(word, valid), strings.Join(names, ", "))
}
