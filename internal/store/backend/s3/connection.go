package s3

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	api "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/remote"
)

const (
	// Retries back off with jitter, as AWS asks. A program may be waiting, so they take 1.4 s at most, where the SDK's
	// own would take 14 s. Longer trouble is for the guard to sit out.
	attempts    = 4
	backoffUnit = 100 * time.Millisecond
)

// A connection makes the SDK's client when it is first needed.
type connection struct {
	mutex     sync.Mutex
	client    *api.Client
	anonymous bool   // no credentials were found, so requests go unsigned, as a public bucket allows
	region    string // the bucket's own, if the server has named another than the configured one
}

// call makes a request, and turns its error into one that backend.Backend describes.
func (b *Bucket) call(ctx context.Context, operation, name string, request func(*api.Client) error) error {
	for moved := false; ; moved = true {
		client, anonymous, err := b.connection.open(ctx)
		if err == nil && !anonymous {
			// A source that is only slow goes on in the background. One that fails may be corrected in its file.
			if err = refresh(ctx, client.Options().Credentials); err != nil && ctx.Err() == nil {
				b.connection.reset("")
			}
		}
		if err != nil {
			return remote.Failure(operation, name, backend.ErrUnavailable, "cannot use the AWS configuration: "+err.Error())
		}
		if err = request(client); err == nil {
			return nil
		}
		status, header := answerOf(err)
		// AWS's own tools follow a bucket to its region, but the SDK leaves that to its caller.
		if region := header.Get("X-Amz-Bucket-Region"); region != "" && region != client.Options().Region && !moved {
			b.connection.reset(region)
			continue
		}
		if anonymous && status == http.StatusForbidden { // the search for credentials may have failed by chance
			b.connection.reset("")
		}
		return describe(operation, name, err, anonymous)
	}
}

func (c *connection) reset(region string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.client, c.region = nil, cmp.Or(region, c.region)
}

func (c *connection) open(ctx context.Context) (client *api.Client, anonymous bool, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.client != nil {
		return c.client, c.anonymous, nil
	}
	settings, err := loadSettings(ctx)
	if err == nil {
		c.anonymous, err = lacksCredentials(ctx, settings.Credentials)
	}
	if err != nil {
		return nil, false, err
	}
	if c.anonymous {
		settings.Credentials = aws.AnonymousCredentials{}
	}
	settings.Region = cmp.Or(c.region, settings.Region)
	c.client = api.NewFromConfig(settings, tune)
	return c.client, c.anonymous, nil
}

func tune(o *api.Options) {
	// Few servers but AWS have a host name for each bucket.
	if o.UsePathStyle = o.BaseEndpoint != nil; o.UsePathStyle {
		o.APIOptions = append(o.APIOptions, leaveEncodingUnsigned)
	}
	// Many servers refuse the checksums that the SDK adds unasked, and every entry has one of its own.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = attempts
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return rand.N(backoffUnit << attempt), nil
		})
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(alsoRetry))
	})
}

// leaveEncodingUnsigned is for Google's servers and some proxies. They rewrite Accept-Encoding, which the SDK signs.
func leaveEncodingUnsigned(stack *middleware.Stack) error {
	edit := func(name string, change func(http.Header)) middleware.FinalizeMiddleware {
		return middleware.FinalizeMiddlewareFunc(name, func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
			middleware.FinalizeOutput, middleware.Metadata, error,
		) {
			change(in.Request.(*smithyhttp.Request).Header)
			return next.HandleFinalize(ctx, in)
		})
	}
	return errors.Join(
		stack.Finalize.Insert(edit("HideEncoding", func(h http.Header) { h.Del("Accept-Encoding") }), "Signing", middleware.Before),
		stack.Finalize.Insert(edit("ShowEncoding", func(h http.Header) { h.Set("Accept-Encoding", "identity") }), "Signing", middleware.After))
}

// alsoRetry covers a listing that was cut short, and AWS's answer when two conditional writes overlap.
func alsoRetry(err error) aws.Ternary {
	if errors.Is(err, io.ErrUnexpectedEOF) || codeOf(err) == "ConditionalRequestConflict" {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// answerOf returns a status of 0 if the server did not answer.
func answerOf(err error) (status int, header http.Header) {
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok && answer.Response != nil && answer.Response.Response != nil {
		return answer.HTTPStatusCode(), answer.Response.Header
	}
	return 0, nil
}
