package kube

import (
	"context"
	"math/rand/v2"
	"time"
)

// backoff spaces out requests, with jitter, since a rollout starts every node's plugin at once.
type backoff struct {
	next, longest time.Duration
}

func (b *backoff) wait(ctx context.Context) error {
	delay := b.next/2 + rand.N(b.next/2)
	b.next = min(2*b.next, b.longest)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}
