package s3

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// Off EC2 nothing answers at the metadata address, and the SDK would wait for 5 s.
const metadataLimit = 2 * time.Second

// loadSettings corrects the SDK in one thing. It chooses the source of credentials before it reads AWS_ENDPOINT_URL, and
// would take another service's token to AWS's own STS. AWS's command line takes it to that endpoint.
func loadSettings(ctx context.Context) (aws.Config, error) {
	region, quiet := config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{})
	first, err := config.LoadDefaultConfig(ctx, region, quiet)
	if err != nil || first.BaseEndpoint == nil {
		return first, err
	}
	return config.LoadDefaultConfig(ctx, region, quiet,
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			o.Client = sts.NewFromConfig(first)
		}),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if usual, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.NewFromConfig(first, func(o *sts.Options) { o.Credentials = usual.Options().Credentials })
			}
		}))
}

// lacksCredentials knows that the SDK falls back on the machine's role when nothing else is configured.
// Any other source was asked for, so its failure is an error.
func lacksCredentials(ctx context.Context, source aws.CredentialsProvider) (bool, error) {
	if !aws.IsCredentialsProvider(source, &ec2rolecreds.Provider{}) {
		return false, nil
	}
	limited, cancel := context.WithTimeout(ctx, metadataLimit)
	defer cancel()
	_, err := source.Retrieve(limited)
	return err != nil, ctx.Err()
}

// refresh makes sure of the credentials before a request, in which the failure of their source would pass for the
// bucket's. Its error repeats nothing that the source said, since that may hold keys or a token.
func refresh(ctx context.Context, source aws.CredentialsProvider) error {
	_, err := source.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return errors.New("the profile's credential_process failed, or printed more than its JSON")
	}
	_, refused := errors.AsType[smithy.APIError](err)
	if status, _ := answerOf(err); status != 0 || refused {
		return errors.New("the source of credentials answered " + cmp.Or(codeOf(err), "with an error"))
	}
	return err
}
