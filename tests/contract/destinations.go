package main

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
)

// locateDestinations opens a session for each other region and account that the run copies snapshots to.
func (s *session) locateDestinations(ctx context.Context) (err error) {
	config := s.config.Copy()
	if s.copyRegion != "" && s.copyRegion != config.Region {
		config.Region = s.copyRegion
		if s.otherRegion, err = s.openDestination(ctx, config); err != nil {
			return fmt.Errorf("--copy-region %s: %w", s.copyRegion, err)
		}
	}
	if s.copyRole == "" {
		return nil
	}
	config.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(s.sts, s.copyRole, func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = runTag }))
	if s.otherAccount, err = s.openDestination(ctx, config); err != nil {
		return fmt.Errorf("--copy-role: %w", err)
	}
	if s.otherAccount.account() == s.account() {
		return fmt.Errorf("--copy-role is in the caller's own account, %s: give a role in another", s.account())
	}
	return nil
}

func (s *session) openDestination(ctx context.Context, config aws.Config) (*session, error) {
	destination := newSession(config, settings{readLagBound: s.readLagBound})
	destination.id = s.id
	return destination, destination.locate(ctx)
}

// everywhere returns the sessions in which the run may create something, its own first.
func (s *session) everywhere() []*session {
	all := []*session{s}
	for _, destination := range []*session{s.otherRegion, s.otherAccount} {
		if destination != nil {
			all = append(all, destination)
		}
	}
	return all
}

func (s *session) account() string { return aws.ToString(s.caller.Account) }

func (s *session) location() string {
	return fmt.Sprintf("account %s, in %s", s.account(), s.config.Region)
}

// inCopyRegion continues a check in --copy-region, or without that flag where it is.
func (p *probe) inCopyRegion() *probe {
	if p.otherRegion == nil {
		p.note("the copy is within one region")
		return p
	}
	return &probe{session: p.otherRegion, ctx: p.ctx}
}

func (p *probe) inOtherAccount() *probe {
	if p.otherAccount == nil {
		giveUp("needs --copy-role")
	}
	return &probe{session: p.otherAccount, ctx: p.ctx}
}
