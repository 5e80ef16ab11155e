package wait

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
)

// Retry repeats a call a few times while its error is one that passes, and returns its last error.
// client-go's own function returns nil for a call that ran out of time or was cancelled.
func Retry(passes func(error) bool, call func() error) (err error) {
	backoff := retry.DefaultBackoff
	backoff.Steps, backoff.Factor = 6, 2
	_ = retry.OnError(backoff, passes, func() error {
		err = call()
		return err
	})
	return err
}

// RetryOnConflict is Retry for an update of an object that someone else has just changed.
func RetryOnConflict(call func() error) error { return Retry(apierrors.IsConflict, call) }
