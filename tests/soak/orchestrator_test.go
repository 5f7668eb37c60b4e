package main

import (
	"context"
	"testing"
)

func TestProcessIsBusyUntilALaterCallSucceedsOrItIsTerminated(t *testing.T) {
	p := &process{}
	success, interrupted := answer{from: p}, answer{from: p, failure: context.Canceled, interrupted: true}
	l := &lifecycle{busy: map[*process]bool{}}
	for _, step := range []struct {
		name       string
		answers    []answer
		terminated bool
		busy       bool
	}{
		{name: "interrupted beside a success", answers: []answer{interrupted, success}, busy: true},
		{name: "a later failure", answers: []answer{{from: p, failure: errGivenUp}}, busy: true},
		{name: "a later success", answers: []answer{success}},
		{name: "a success beside an interrupted call", answers: []answer{success, interrupted}, busy: true},
		{name: "terminated", answers: []answer{interrupted}, terminated: true},
	} {
		p.terminated.Store(step.terminated)
		if l.noteBusy(step.answers); l.busy[p] != step.busy {
			t.Errorf("%s: busy is %t, want %t", step.name, l.busy[p], step.busy)
		}
	}
}
