package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"syscall"

	"github.com/aws/smithy-go"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/remote"
)

var errPastTheEnd = errors.New("the range begins after the object's end")

// describe gives only the status and the code of an answer. Its message may quote the request, with a session's token.
func describe(operation, name string, err error, anonymous bool) error {
	status, _ := answerOf(err)
	if status < http.StatusMultipleChoices {
		return remote.Unreachable(operation, name, err)
	}
	code := cmp.Or(codeOf(err), http.StatusText(status))
	hint, kind := kindOf(status, code, operation)
	if anonymous && errors.Is(kind, fs.ErrPermission) {
		hint = "no AWS credentials were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	}
	return remote.Failure(operation, name, kind, strings.TrimSuffix(fmt.Sprintf("the server answered %d %s; %s", status, code, hint), "; "))
}

func codeOf(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

func kindOf(status int, code, operation string) (hint string, kind error) {
	switch {
	case code == "NoSuchBucket":
		return "make the bucket, or check its name and AWS_ENDPOINT_URL", backend.ErrUnavailable
	case status == http.StatusInsufficientStorage, strings.Contains(code, "Quota"), strings.HasSuffix(code, "StorageFull"):
		return "the bucket is full; run `jitonce gc --max-size`", syscall.ENOSPC
	case status == http.StatusRequestEntityTooLarge, code == "EntityTooLarge":
		return "the file is too large for it", syscall.EFBIG
	case status == http.StatusNotFound && (operation == "list" || operation == "write"): // those need no key to exist
		return "check AWS_ENDPOINT_URL", backend.ErrUnavailable
	case status == http.StatusNotFound:
		return "", fs.ErrNotExist
	case status == http.StatusPreconditionFailed, code == "ConditionalRequestConflict":
		return "", fs.ErrExist
	case status == http.StatusRequestedRangeNotSatisfiable:
		return "", errPastTheEnd
	case status == http.StatusNotImplemented:
		return "", errors.ErrUnsupported
	case code == "RequestTimeTooSkewed":
		return "correct this node's clock", fs.ErrPermission
	case status == http.StatusUnauthorized, status == http.StatusForbidden, code == "ExpiredToken", code == "InvalidToken":
		return "check the AWS credentials, and the bucket's policy", fs.ErrPermission
	case code == "AuthorizationHeaderMalformed", status < http.StatusBadRequest:
		return "check AWS_REGION and AWS_ENDPOINT_URL", backend.ErrUnavailable
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, code == "RequestTimeout":
		return "", backend.ErrUnavailable
	}
	return "", nil
}
