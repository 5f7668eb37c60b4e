package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/smithy-go"
)

// check tests one assumption of the driver. It shares no code with the driver.
type check struct {
	name, assumption string
	run              func(*probe)
}

func allChecks() []check {
	return slices.Concat(attachChecks(), instanceChecks(), snapshotChecks(), snapshotCopyChecks(), kmsChecks(), modifyChecks(), volumeChecks(),
		readChecks(), iamChecks(), signatureChecks(), imdsChecks())
}

// attaches reports whether the check uses the run's instances, which serve one check at a time.
func (c check) attaches() bool { return strings.HasPrefix(c.name, "attach-") }

type verdict string

const (
	held       verdict = "held"
	broken     verdict = "did not hold"
	notChecked verdict = "not checked"
)

// outcome ends a check early, as the value of a panic.
type outcome struct {
	verdict verdict
	reason  string
	// cause is for the terminal only, since AWS's messages name the account.
	cause error
}

type result struct {
	check
	outcome
	notes []string
	// codes and wordings are what AWS answered and the check required.
	codes, wordings []string
}

// probe is one check under way.
type probe struct {
	*session
	result
	ctx context.Context //nolint:containedctx // It lives as long as the check does.
}

func fail(format string, args ...any) {
	panic(outcome{verdict: broken, reason: fmt.Sprintf(format, args...)})
}

func giveUp(format string, args ...any) {
	panic(outcome{verdict: notChecked, reason: fmt.Sprintf(format, args...)})
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		fail(format, args...)
	}
}

// must is for a call that only prepares a check, so that its failure says nothing of the assumption.
func must[T any](value T, err error) T {
	if err != nil {
		panic(outcome{notChecked, summary(err), err})
	}
	return value
}

// accepted is for a call that the assumption says will succeed.
func accepted[T any](value T, err error) T {
	if err != nil && !inconclusive(err) {
		panic(outcome{broken, summary(err), err})
	}
	return must(value, err)
}

func errorOf[T any](_ T, err error) error { return err }

func codeOf(err error) string {
	if answer, answered := errors.AsType[smithy.APIError](err); answered {
		return answer.ErrorCode()
	}
	return ""
}

func messageOf(err error) string {
	if answer, answered := errors.AsType[smithy.APIError](err); answered {
		return answer.ErrorMessage()
	}
	return ""
}

// inconclusive reports whether an error is about the caller, its quotas or the network, and not the request.
func inconclusive(err error) bool {
	return lacksAccess(err) || transient(err) || slices.Contains([]string{
		"TagPolicyViolation", "VolumeLimitExceeded", "MaxIOPSLimitExceeded", "VolumeModificationSizeLimitExceeded", "SnapshotLimitExceeded",
		"PendingSnapshotLimitExceeded", "CopyVolumesLimitExceeded", "ResourceLimitExceeded", "ServiceQuotaExceededException", "InsufficientVolumeCapacity",
	}, codeOf(err))
}

// lacksAccess reports whether only other credentials or permissions would help.
func lacksAccess(err error) bool {
	return slices.Contains([]string{
		denied, "AccessDenied", "AccessDeniedException", "AuthFailure", "RequestExpired", "ExpiredToken", "ExpiredTokenException",
		"OptInRequired", "Blocked", "PendingVerification",
	}, codeOf(err))
}

// transient reports whether a call got no answer, was throttled or met a server error.
func transient(err error) bool {
	return err != nil && slices.Contains([]string{
		"", "UnknownError", "RequestLimitExceeded", "Throttling", "ThrottlingException", "RequestThrottledException",
		"InternalError", "InternalFailure", "InternalServerException", "ServerInternal", "Unavailable", "ServiceUnavailable",
	}, codeOf(err))
}

// summary names a failed call without its message.
func summary(err error) string {
	action := "a call"
	if call, isCall := errors.AsType[*smithy.OperationError](err); isCall {
		action = call.OperationName
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "the run was interrupted"
	case errors.Is(err, context.DeadlineExceeded):
		return "time ran out"
	case codeOf(err) == "":
		return action + " got no answer that the SDK could read"
	}
	return action + " answered " + codeOf(err)
}

// refused requires one of the codes, which the driver treats alike.
func (p *probe) refused(err error, codes ...string) {
	want := strings.Join(codes, " or ")
	if len(codes) > 3 {
		want = codes[0] + " or the like"
	}
	switch {
	case err == nil:
		fail("the request succeeded, and %s was expected", want)
	case slices.Contains(codes, codeOf(err)):
		p.codes = append(p.codes, codeOf(err))
	case inconclusive(err):
		must(0, err)
	default:
		panic(outcome{broken, summary(err) + ", and " + want + " was expected", err})
	}
}

// says requires a message to match, and returns the submatches.
func (p *probe) says(message, pattern string) []string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(message)
	expect(match != nil, "the message %q does not match `%s`", message, pattern)
	p.wordings = append(p.wordings, pattern)
	return match
}

// note records which way AWS went, where the driver copes with either.
func (p *probe) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

func (p *probe) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-p.ctx.Done():
		must(0, p.ctx.Err())
	}
}

func (p *probe) poll(timeout time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(timeout); !done(); p.sleep(p.pollInterval()) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// await waits for work that AWS may take any time over.
func (p *probe) await(what string, done func() bool) {
	if !p.poll(longestWait, done) {
		giveUp("waited %v for %s", longestWait, what)
	}
}

// eventually requires reads to show something. It waits longer than the consistency window, which has checks of its own.
func (p *probe) eventually(what string, shown func() bool) {
	expect(p.poll(6*p.readLagBound, shown), "reads never showed %s", what)
}

func (s *session) runCheck(ctx context.Context, c check) (r result) {
	p := &probe{session: s, ctx: ctx, result: result{check: c}}
	defer func() {
		r = p.result
		switch ended := recover().(type) {
		case nil:
			r.verdict = held
		case outcome:
			r.outcome = ended
		default: // The clean-up must still run.
			r.outcome = outcome{notChecked, "the check crashed on an answer", fmt.Errorf("%v", ended)}
		}
	}()
	must(0, ctx.Err())
	c.run(p)
	return r
}

// runChecks returns the results in the order of the checks, and calls finished with each as it comes.
func (s *session) runChecks(ctx context.Context, checks []check, finished func(result)) []result {
	ctx, cancel := context.WithTimeout(ctx, longestRun)
	defer cancel()
	results := make([]result, len(checks))
	attaching, others := make(chan int, len(checks)), make(chan int, len(checks))
	for i, c := range checks {
		if c.attaches() {
			attaching <- i
		} else {
			others <- i
		}
	}
	close(attaching)
	close(others)
	var workers sync.WaitGroup
	for _, queue := range append(slices.Repeat([]chan int{others}, parallelChecks), attaching) {
		workers.Go(func() {
			for i := range queue {
				results[i] = s.runCheck(ctx, checks[i])
				finished(results[i])
			}
		})
	}
	workers.Wait()
	return results
}
