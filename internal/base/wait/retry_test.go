package wait

import (
	"context"
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestACallThatGetsNoAnswerHasNotSucceeded(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "", nil)
	for _, answers := range [][]error{
		{fmt.Errorf("get: %w", context.DeadlineExceeded)},
		{context.Canceled},
		{conflict, context.DeadlineExceeded},
		{conflict, nil},
	} {
		calls := 0
		err := RetryOnConflict(func() error {
			calls++
			return answers[calls-1]
		})
		if !errors.Is(err, answers[len(answers)-1]) {
			t.Errorf("after %v, got %v", answers, err)
		}
	}
}
