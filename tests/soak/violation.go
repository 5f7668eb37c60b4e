package main

import "fmt"

// A promise is one thing that the campaign checks.
type promise string

const (
	oneVolume      promise = "a name has at most one volume or snapshot"
	oneCopy        promise = "a snapshot has one copy in each destination"
	ownResource    promise = "a cluster is given, and deletes, only its own volumes and snapshots"
	nothingLeft    promise = "nothing is left"
	allowedZone    promise = "a volume is in an allowed zone"
	trueSuccess    promise = "each success was true"
	dataKept       promise = "data is kept"
	staysEncrypted promise = "a copy or restore is no less encrypted than its source, or than its class asks"
	protected      promise = "a protected volume is deleted only after a complete final snapshot"
	finishes       promise = "every operation finishes"
	noBug          promise = "no call fails with Internal"
	noCrash        promise = "no plugin exits unless it is killed"
	flat           promise = "goroutines, descriptors and memory stay flat"
)

// A violation ends the campaign.
type violation struct {
	of     promise
	detail string
}

func (v *violation) Error() string { return fmt.Sprintf("violation of %q: %s", v.of, v.detail) }

func (p promise) broken(format string, args ...any) error {
	return &violation{p, fmt.Sprintf(format, args...)}
}

// unless returns a violation if a condition does not hold.
func (p promise) unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return p.broken(format, args...)
}
