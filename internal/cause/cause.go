// Package cause builds errors that carry a kind for programs and a sentence for people.
package cause

import "fmt"

type kinded struct {
	kind    error
	message string
}

func (e *kinded) Error() string { return e.message }
func (e *kinded) Unwrap() error { return e.kind }

// Errorf returns an error that reads as the formatted message and matches kind alone. Errors among
// the arguments lend their text but not their kind, so that an error never maps to two gRPC codes.
func Errorf(kind error, format string, args ...any) error {
	return &kinded{kind: kind, message: fmt.Sprintf(format, args...)}
}
