SOAK = bin/soak --logs=bin/logs/soak

.PHONY: soak soak-short soak-guards test-worst-case bin/soak

soak: driver bin/soak ## Check the safety promises over 100,000 operations with kills and faults (as root)
	@$(SOAK) $(SOAK_ARGS)

soak-short: driver bin/soak ## The same for about a minute, from a fixed seed (as root)
	@$(SOAK) --seed=1 --operations=4000 --kills=20 --node-operations=200 $(SOAK_ARGS)

soak-guards: driver bin/soak ## Remove some safety checks in turn, and expect the soak to notice each (as root)
	@for guard in client-token ownership blank-probe detach-confirmation copy-completion final-snapshot-completion; do $(SOAK) --seed=1 --without=$$guard || exit 1; done

test-worst-case: driver bin/soak ## Run the integration tests and a short soak on the simulator's worst case (as root)
	go test ./tests/integration -worst-case
	@$(SOAK) --worst-case --iam-policy=deploy/iam/policy.json --iam-policy=deploy/iam/snapshot-copies-policy.json --seed=1 --operations=2000 --kills=10 --node-operations=150 $(SOAK_ARGS)

bin/soak:
	@go build -o $@ ./tests/soak
