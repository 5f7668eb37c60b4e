.PHONY: test-move

test-move: build $(DEPS)/kubernetes $(DEPS)/snapshot-crds bin/sidecars/built ## Test moves on a real control plane, with no nodes (as root)
	go test -tags move -count=1 -parallel=12 -timeout=30m ./tests/move $(MOVE_ARGS)
