package main

import (
	"encoding/json"
	"fmt"
)

const policyFile = "iam-policy.json"

type policy struct {
	Version   string
	Statement []json.RawMessage
}

// joinPolicies writes one policy that allows what a role with all of the given ones may do.
func joinPolicies(layout folders, paths []string) error {
	var joined policy
	for _, path := range paths {
		p, err := load[policy](path)
		if err != nil {
			return fmt.Errorf("--iam-policy=%s: %w", path, err)
		}
		joined = policy{p.Version, append(joined.Statement, p.Statement...)}
	}
	return save(layout.state(policyFile), joined)
}
