# A short run on the oldest Kubernetes that Zonal supports.

OLDEST_KUBERNETES := 1.25.3
# That version does not know the feature gate that the cluster turns on by default.
OLDEST_CLUSTER := --kubernetes=kubernetes-$(OLDEST_KUBERNETES) --feature-gates=
OLDEST_TESTS := ChartPassesADryRun|CRDPassesADryRun|DataMovesToAnotherNode|DetachedByHand|RawBlock|FSGroup|OnlineExpansion|SnapshotRestoresIntoAnotherZone|CloneHas|StatefulSetSpreads
# Annotations stand in for VolumeAttributesClasses there, and the API server knows less of CEL.
OLDEST_TESTS := $(OLDEST_TESTS)|OptionalSidecars|VolumePoliciesPassADryRun|ManagerPolicyValidation|ManagerExpandsForInodes|VolumeMoveTakesADeployment

.PHONY: e2e-oldest

e2e-oldest: $(DEPS)/kubernetes-$(OLDEST_KUBERNETES) ## Run the main e2e tests on Kubernetes 1.25 (as root)
	@$(MAKE) e2e E2E_TAGS=manager,move CLUSTER_ARGS='$(OLDEST_CLUSTER)' OVERLAY=$(CURDIR)/tests/e2e/testdata/oldest E2E_ARGS="-test.run='$(OLDEST_TESTS)' $(E2E_ARGS)"

$(DEPS)/kubernetes-$(OLDEST_KUBERNETES):
	hack/fetch.sh conda $@ $(foreach part,server node client,kubernetes-$(part)=$(OLDEST_KUBERNETES)) etcd=3.4.16
