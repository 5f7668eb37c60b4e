package ebs

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/singleflight"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
)

// renewEarly keeps a role's keys from expiring between a request's signing and its arrival.
const renewEarly = 5 * time.Minute

// Login says how to get credentials. With no keys it starts from the SDK's default credentials.
type Login struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	// RoleARN, if set, is assumed.
	RoleARN, ExternalID string
	// Region and STSEndpoint say where STS is. They default to the controller's own region, and to the SDK's choice.
	Region, STSEndpoint string
}

// Principal is a set of credentials, and the account that they belong to.
type Principal struct {
	credentials aws.CredentialsProvider
	// advice says what to do when there are none.
	advice string
	whoAmI func(context.Context) (*sts.GetCallerIdentityOutput, error)

	asking  singleflight.Group
	account atomic.Pointer[string]
	// partition is known once account is.
	partition atomic.Pointer[string]
}

// Principal makes no call until it is used.
func (i *Identity) Principal(login Login) *Principal {
	p := &Principal{credentials: i.settings.Credentials, advice: "give the controller an IAM role or keys"}
	client := func() *sts.Client {
		return sts.NewFromConfig(i.settings, func(o *sts.Options) {
			o.Credentials, o.HTTPClient = p.credentials, i.sharedHTTP
			if login.Region != "" {
				o.Region = login.Region
			}
			if login.STSEndpoint != "" {
				o.BaseEndpoint = &login.STSEndpoint
			}
		})
	}
	if login.AccessKeyID != "" {
		p.credentials = credentials.NewStaticCredentialsProvider(login.AccessKeyID, login.SecretAccessKey, login.SessionToken)
	}
	if login.RoleARN != "" {
		p.credentials = assume(client(), login)
		p.advice = "check that the trust policy of " + login.RoleARN + " admits the controller, and the backend's externalId"
	}
	asker := client()
	p.whoAmI = func(ctx context.Context) (*sts.GetCallerIdentityOutput, error) {
		return asker.GetCallerIdentity(ctx, nil)
	}
	return p
}

func assume(client *sts.Client, login Login) aws.CredentialsProvider {
	role := stscreds.NewAssumeRoleProvider(client, login.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = "zonal-driver", time.Hour
		if login.ExternalID != "" {
			o.ExternalID = &login.ExternalID
		}
	})
	// The cache calls with no deadline, and every caller waits for that one call.
	bounded := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		ctx, cancel := context.WithTimeout(ctx, ec2call.RequestTimeout)
		defer cancel()
		keys, err := role.Retrieve(ctx)
		return keys, withoutExternalID(err, login.ExternalID)
	})
	return aws.NewCredentialsCache(bounded, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly })
}

// withoutExternalID is needed because STS quotes a value that it finds malformed.
func withoutExternalID(err error, id string) error {
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered || id == "" || !strings.Contains(answer.ErrorMessage(), id) {
		return err
	}
	return &smithy.OperationError{ServiceID: sts.ServiceID, OperationName: "AssumeRole", Err: &smithy.GenericAPIError{
		Code: answer.ErrorCode(), Message: strings.ReplaceAll(answer.ErrorMessage(), id, "(hidden)"),
	}}
}

// KnownAccount returns what Account has learnt, or "".
func (p *Principal) KnownAccount() string { return aws.ToString(p.account.Load()) }

// Account asks STS, until it has answered once. That needs no IAM permission.
func (p *Principal) Account(ctx context.Context) (string, error) {
	if account := p.KnownAccount(); account != "" {
		return account, nil
	}
	select {
	case result := <-p.asking.DoChan("", func() (any, error) { return nil, p.learnAccount(context.WithoutCancel(ctx)) }):
		return p.KnownAccount(), result.Err
	case <-ctx.Done():
		return "", cause.Errorf(cloud.ErrUnavailable, "STS did not say in time which account the credentials belong to; retry")
	}
}

func (p *Principal) learnAccount(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ec2call.RequestTimeout)
	defer cancel()
	out, err := p.whoAmI(ctx)
	if err == nil && aws.ToString(out.Account) == "" {
		err = errors.New("the answer names no account")
	}
	if err == nil {
		caller, _ := arn.Parse(aws.ToString(out.Arn)) // Only a stand-in for STS gives none.
		p.partition.Store(new(cmp.Or(caller.Partition, "aws")))
		p.account.Store(out.Account)
		return nil
	}
	failure := ec2call.Classify("GetCallerIdentity", err)
	if failure.IsKind(cloud.ErrUnauthenticated) {
		return cause.BadCredentials.Errorf(cloud.ErrUnauthenticated, "STS GetCallerIdentity: %s: %s; check the keys", failure.Code, failure.Message)
	}
	return cause.Errorf(cloud.ErrUnavailable, "STS GetCallerIdentity: %s; retry, and if this lasts check the controller's route to STS", ec2call.WithoutSecrets(err))
}
