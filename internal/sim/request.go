package sim

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// request is one call in AWS's query protocol.
type request struct {
	action  string
	service string
	key     accessKey
	region  region
	form    url.Values
	fault   Fault
}

func (r *request) isRead() bool { return strings.HasPrefix(r.action, "Describe") }

// narrowed reports whether a read names ids, filters or a page size.
func (r *request) narrowed() bool {
	return slices.ContainsFunc([]string{"Filter.1.Name", "MaxResults", "VolumeId.1", "InstanceId.1", "SnapshotId.1", "SnapshotId"}, r.form.Has)
}

func (r *request) flag(name string) bool { return r.form.Get(name) == "true" }

// dryRun returns the answer to a dry run that has passed its checks, or nil for a real request.
func (r *request) dryRun() *apiError {
	if r.flag("DryRun") {
		return apiErrorf("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	}
	return nil
}

// number returns a positive 32-bit parameter, or 0 if it is absent.
func (r *request) number(name string) (int, *apiError) {
	if !r.form.Has(name) {
		return 0, nil
	}
	n, err := strconv.ParseInt(r.form.Get(name), 10, 32)
	if err != nil || n <= 0 {
		return 0, apiErrorf("InvalidParameterValue", "Value (%s) for parameter %s is invalid.", r.form.Get(name), name)
	}
	return int(n), nil
}

// list returns the values of prefix.1, prefix.2 and so on.
func (r *request) list(prefix string) []string {
	var values []string
	for i := 1; ; i++ {
		key := fmt.Sprintf("%s.%d", prefix, i)
		if !r.form.Has(key) {
			return values
		}
		values = append(values, r.form.Get(key))
	}
}

func (r *request) require(names ...string) *apiError {
	for _, name := range names {
		if r.form.Get(name) == "" {
			return apiErrorf("MissingParameter", "The request must contain the parameter %s", name)
		}
	}
	return nil
}

// shape reads Type, Size, Iops and Throughput. Those that are absent stay zero.
func (r *request) shape() (shape Shape, apiErr *apiError) {
	shape.Type = r.form.Get("VolumeType")
	if shape.SizeGiB, apiErr = r.number("Size"); apiErr != nil {
		return shape, apiErr
	}
	if shape.IOPS, apiErr = r.number("Iops"); apiErr != nil {
		return shape, apiErr
	}
	shape.Throughput, apiErr = r.number("Throughput")
	return shape, apiErr
}
