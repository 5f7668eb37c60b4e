package ebs

import (
	"net/http"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestSageMakerEndpointFollowsTheSDK(t *testing.T) {
	const (
		standard        = "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true "
		fips, dualStack = "AWS_USE_FIPS_ENDPOINT=true ", "AWS_USE_DUALSTACK_ENDPOINT=true "
	)
	for _, test := range []struct{ region, env, option, want string }{
		{"us-west-2", standard, "", "https://api.sagemaker.us-west-2.amazonaws.com"},
		{"us-west-2", standard + fips, "", "https://api-fips.sagemaker.us-west-2.amazonaws.com"},
		{"us-west-2", standard + dualStack, "", "https://api.sagemaker.us-west-2.api.aws"},
		{"us-west-2", standard + fips + dualStack, "", "https://api.sagemaker-fips.us-west-2.api.aws"},
		{"us-gov-west-1", standard + fips, "", "https://api-fips.sagemaker.us-gov-west-1.amazonaws.com"},
		{"cn-north-1", standard, "", "https://api.sagemaker.cn-north-1.amazonaws.com.cn"},
		{"eusc-de-east-1", standard, "", "https://api.sagemaker.eusc-de-east-1.amazonaws.eu"},
		{"us-iso-east-1", standard + fips, "", "https://api.sagemaker-fips.us-iso-east-1.c2s.ic.gov"},
		{"us-west-2", "AWS_ENDPOINT_URL=http://127.0.0.1:2", "", "http://127.0.0.1:2"},
		{"us-west-2", "AWS_ENDPOINT_URL_SAGEMAKER=http://127.0.0.1:3", "", "http://127.0.0.1:3"},
		{"us-west-2", "AWS_ENDPOINT_URL_SAGEMAKER=http://127.0.0.1:3", "http://127.0.0.1:4", "http://127.0.0.1:4"},
		{"us-west-2", standard + fips, "http://127.0.0.1:4", ""},
	} {
		t.Run(test.want, func(t *testing.T) {
			refuse := func(*http.Request) (int, string) { return http.StatusBadRequest, "" }
			identity, err := cannedIdentity(t, Options{SageMakerEndpoint: test.option}, refuse, strings.Fields(test.env)...)
			testutil.NoError(t, err)
			if got, err := identity.sageMakerEndpoint(t.Context(), test.region); got != test.want || (err == nil) != (got != "") {
				t.Errorf("%+v: got %q, %v", test, got, err)
			}
		})
	}
}
