OLM_VERSION ?= 0.2.0
# More of NAME=IMAGE, to pin the sidecars by digest.
OLM_IMAGES ?=
BUNDLE = go -C tools/bundle run . --deploy $(CURDIR)/deploy

.PHONY: bundle

bundle: ## Write an OLM bundle of OLM_VERSION, IMAGE and OPERATOR_IMAGE to bin/olm
	rm -rf bin/olm
	$(BUNDLE) --output $(CURDIR)/bin/olm --version '$(OLM_VERSION)' \
		$(addprefix --image=,operator=$(OPERATOR_IMAGE) driver=$(IMAGE) $(OLM_IMAGES))
