// Command contract checks what the driver assumes of EC2, IMDS, IAM and KMS, in an AWS account.
// Its tests run the same checks against the simulator and moto. See docs/guides/check-assumptions-on-aws.md.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
)

var runID = regexp.MustCompile(`^[a-z2-7]{12}$`)

type options struct {
	settings
	onAWS, yes, imds        bool
	region, report, cleanUp string
	checks                  []check
}

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "zonal-contract:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options, err error) {
	flags := flag.NewFlagSet("zonal-contract", flag.ExitOnError)
	flags.BoolVar(&o.onAWS, "run-on-aws", false, "Use the AWS account of the SDK's usual credentials. Without it nothing is sent.")
	flags.BoolVar(&o.yes, "yes", false, "Do not ask before creating anything")
	flags.BoolVar(&o.imds, "imds", false, "This machine is an EC2 instance: check its metadata service")
	flags.StringVar(&o.region, "region", "", "The region, unless the SDK's settings give one")
	flags.StringVar(&o.zone, "zone", "", "The instances' Availability Zone (default: the region's first)")
	flags.StringVar(&o.subnet, "subnet", "", "A subnet in --zone for the instances (default: the default VPC's)")
	flags.StringVar(&o.role, "role", "", "The ARN of a role to assume under a session policy, for the checks of IAM conditions")
	flags.StringVar(&o.kmsKey, "kms-key", "", "A KMS key's id, alias or ARN, for the checks of encrypted volumes")
	flags.StringVar(&o.copyRegion, "copy-region", "", "Another region to copy snapshots to (default: they stay in --region)")
	flags.StringVar(&o.copyRole, "copy-role", "", "The ARN of a role in another account, for the checks of shared snapshots")
	flags.StringVar(&o.report, "report", "contract-report.md", "Where to write the report")
	flags.StringVar(&o.cleanUp, "clean-up", "", "Only delete what the run with this id left")
	flags.DurationVar(&o.readLagBound, "read-lag-bound", 10*time.Second, "The consistency window to check, as the driver's flag")
	pattern := flags.String("checks", "", "Run only the checks whose names match this regular expression")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	for _, value := range []*string{&o.region, &o.zone, &o.subnet, &o.copyRegion, &o.cleanUp} {
		*value = strings.ToLower(strings.TrimSpace(*value))
	}
	o.role, o.copyRole, o.kmsKey = strings.TrimSpace(o.role), strings.TrimSpace(o.copyRole), strings.TrimSpace(o.kmsKey)
	names, err := regexp.Compile(strings.TrimSpace(*pattern))
	if err != nil {
		return o, fmt.Errorf("--checks: %w", err)
	}
	o.checks = slices.DeleteFunc(allChecks(), func(c check) bool { return !names.MatchString(c.name) })
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("%q is not a flag; see --help", flags.Arg(0))
	case !o.onAWS:
		err = errors.New("this creates resources in an AWS account, so it needs --run-on-aws; make test-contract uses the simulator")
	case len(o.checks) == 0:
		err = fmt.Errorf("--checks %q matches no check; docs/guides/check-assumptions-on-aws.md lists them", *pattern)
	case o.readLagBound <= 0:
		err = errors.New("--read-lag-bound must be above 0")
	case o.subnet != "" && o.zone == "":
		err = errors.New("--subnet needs --zone, the subnet's Availability Zone")
	case o.cleanUp != "" && !runID.MatchString(o.cleanUp):
		err = fmt.Errorf("--clean-up %q is not a run's id, which is the value of the tag %s", o.cleanUp, runTag)
	}
	return o, err
}

func run(ctx context.Context) error {
	o, err := parseFlags()
	if err != nil {
		return err
	}
	loaded, err := config.LoadDefaultConfig(ctx, config.WithRegion(o.region), config.WithRetryMaxAttempts(6))
	if err != nil {
		return fmt.Errorf("reading the AWS settings: %w", err)
	}
	if loaded.Region == "" {
		return errors.New("no region is set; give --region")
	}
	s := newSession(loaded, o.settings)
	s.id = cmp.Or(o.cleanUp, s.id)
	if o.imds {
		s.imds = newIMDS(loaded)
	}
	if err := s.locate(ctx); err != nil {
		return err
	}
	if o.cleanUp != "" {
		return s.finish(ctx)
	}
	fmt.Print(s.describePlan(o.checks))
	if !o.yes && !confirmed() {
		return errors.New("cancelled, and nothing was created")
	}
	if err := s.mayCleanUp(ctx, planOf(o.checks)); err != nil {
		return err
	}
	report, err := os.Create(o.report)
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}

	signal.Ignore(syscall.SIGPIPE) // Ctrl-C also ends a tee that reads our output.
	// Signals stay caught through the clean-up.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	defer context.AfterFunc(ctx, func() { fmt.Println("Interrupted. Wait for the clean-up.") })()
	results := s.runChecks(ctx, o.checks, printResult)
	_, err = report.WriteString(s.report(results))
	err = errors.Join(err, report.Close(), s.finish(ctx))
	fmt.Printf("%s. The report is %s.\n", tally(results), o.report)
	return errors.Join(err, failureOf(ctx, results))
}

func confirmed() bool {
	fmt.Print("Type yes to go on: ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No input means no.
	return slices.Contains([]string{"yes", "y"}, strings.ToLower(strings.TrimSpace(answer)))
}

func printResult(r result) {
	line := fmt.Sprintf("%-12s  %-24s  %s", r.verdict, r.name, r.detail())
	if r.cause != nil && !errors.Is(r.cause, context.Canceled) {
		line += fmt.Sprintf(" (%v)", r.cause)
	}
	fmt.Println(strings.TrimSpace(line))
}

func (s *session) finish(ctx context.Context) error {
	for _, at := range s.everywhere() {
		fmt.Printf("Deleting all that has the tag %s=%s in %s.\n", runTag, s.id, at.location())
	}
	if err := s.cleanUp(ctx, func(cause error) { fmt.Printf("Still trying: %v\n", cause) }); err != nil {
		return fmt.Errorf("the clean-up is not complete, and what is left costs money:\n%w\nfix the cause, and run this again with: %s", err, s.cleanUpFlags())
	}
	fmt.Println("Nothing is left.")
	return nil
}

func failureOf(ctx context.Context, results []result) error {
	has := func(v verdict) bool {
		return slices.ContainsFunc(results, func(r result) bool { return r.verdict == v })
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case has(broken):
		return errors.New("an assumption did not hold")
	case !has(held):
		return errors.New("nothing could be checked")
	}
	return nil
}
