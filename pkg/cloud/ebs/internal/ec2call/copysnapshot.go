package ec2call

import (
	"context"
	"io"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// asCopySnapshot sends CopySnapshot as an edited CreateSnapshot, which has the same description, tags and reply.
//
// The SDK's own adds a presigned URL, which EC2 has deprecated, and for that it holds a whole client in an interface.
// The linker could then keep every EC2 action, as [api] explains.
func asCopySnapshot(create operation[ec2.CreateSnapshotInput, ec2.CreateSnapshotOutput, ec2.Options]) operation[ec2.CopySnapshotInput, ec2.CopySnapshotOutput, ec2.Options] {
	return func(ctx context.Context, in *ec2.CopySnapshotInput, options ...func(*ec2.Options)) (*ec2.CopySnapshotOutput, error) {
		edit := ec2.WithAPIOptions(func(stack *middleware.Stack) error {
			return stack.Serialize.Add(copySnapshotForm{in}, middleware.After)
		})
		out, err := create(ctx, &ec2.CreateSnapshotInput{VolumeId: new(""), Description: in.Description, TagSpecifications: in.TagSpecifications}, append(options, edit)...)
		if err != nil {
			return nil, err
		}
		return &ec2.CopySnapshotOutput{SnapshotId: out.SnapshotId}, nil
	}
}

type copySnapshotForm struct{ in *ec2.CopySnapshotInput }

func (copySnapshotForm) ID() string { return "CopySnapshotForm" }

func (f copySnapshotForm) HandleSerialize(
	ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler,
) (out middleware.SerializeOutput, metadata middleware.Metadata, err error) {
	request := in.Request.(*smithyhttp.Request)
	body, _ := io.ReadAll(request.GetStream()) // The SDK has just written it to memory.
	form, _ := url.ParseQuery(string(body))
	form.Del("VolumeId")
	form.Set("Action", "CopySnapshot")
	form.Set("SourceRegion", *f.in.SourceRegion)
	form.Set("SourceSnapshotId", *f.in.SourceSnapshotId)
	if f.in.Encrypted != nil && *f.in.Encrypted {
		form.Set("Encrypted", "true")
	}
	if f.in.KmsKeyId != nil {
		form.Set("KmsKeyId", *f.in.KmsKeyId)
	}
	encoded := form.Encode()
	if request, err = request.SetStream(strings.NewReader(encoded)); err != nil {
		return out, metadata, err
	}
	request.ContentLength, in.Request = int64(len(encoded)), request
	return next.HandleSerialize(ctx, in)
}
