package ec2call

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func TestCopySnapshotIsTheSDKsRequestWithoutItsPresignedURL(t *testing.T) {
	var forms []string
	sdk := ec2.New(ec2.Options{
		Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:1"), Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
		HTTPClient: smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
			body, _ := io.ReadAll(r.Body)
			form, err := url.ParseQuery(string(body))
			if r.ContentLength != int64(len(body)) {
				t.Errorf("Content-Length is %d for %d bytes", r.ContentLength, len(body))
			}
			form.Del("PresignedUrl")
			form.Del("DestinationRegion")
			forms = append(forms, form.Encode())
			reply := `<CopySnapshotResponse><requestId>1</requestId><snapshotId>snap-2</snapshotId></CopySnapshotResponse>`
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(reply))}, err
		}),
	})
	for _, in := range []ec2.CopySnapshotInput{{}, {
		Description: new("a & b"), Encrypted: new(true), KmsKeyId: new("alias/a+b"),
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeSnapshot, Tags: []types.Tag{{Key: new("k+"), Value: new("a=b é")}, {Key: new("e"), Value: new("")}}}},
	}} {
		in.SourceRegion, in.SourceSnapshotId, forms = new("us-west-2"), new("snap-1"), nil
		for _, send := range []operation[ec2.CopySnapshotInput, ec2.CopySnapshotOutput, ec2.Options]{asCopySnapshot(sdk.CreateSnapshot), sdk.CopySnapshot} {
			if out, err := send(t.Context(), new(in)); err != nil || *out.SnapshotId != "snap-2" {
				t.Fatalf("got %+v, %v", out, err)
			}
		}
		if forms[0] != forms[1] {
			t.Errorf("sent\n%s\nand the SDK sends\n%s", forms[0], forms[1])
		}
	}
}
