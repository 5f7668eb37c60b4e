.PHONY: test-handover test-differential test-moto

DIFFERENTIAL := TestZonalServesWhatTheIncumbentServes

test-handover: driver $(DEPS)/kubernetes $(DEPS)/helm ## Pass volumes to and from the aws-ebs-csi-driver binary in ZONAL_INCUMBENT (as root)
	ZONAL_INCUMBENT=$(abspath $(ZONAL_INCUMBENT)) go test -count=1 -timeout=15m -parallel=8 -v -skip $(DIFFERENTIAL) ./tests/handover

test-differential: driver ## Send generated requests to Zonal and to that binary, and compare (as root)
	ZONAL_INCUMBENT=$(abspath $(ZONAL_INCUMBENT)) go test -count=1 -timeout=30m -v -run $(DIFFERENTIAL) ./tests/handover $(DIFFERENTIAL_ARGS)

test-moto: build $(DEPS)/moto ## Run the volume, attach and snapshot calls against moto (as root)
	ZONAL_MOTO=$(DEPS)/moto go test -tags moto -count=1 -timeout=10m -v ./tests/moto

$(DEPS)/moto:
	hack/fetch.sh conda $@ moto=5.1.22 flask flask-cors
