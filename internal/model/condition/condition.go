// Package condition compiles and evaluates the CEL expressions of the user's
// own gates. One sees a Kubernetes object as object, and the name of the node
// that is about to be disrupted as node.
package condition

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
)

// costLimit is what Kubernetes allows one validation rule.
const costLimit = 1_000_000

// ErrTooCostly ends an evaluation that would take too long.
var ErrTooCostly = fmt.Errorf("it takes more than %d steps", costLimit)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("object", cel.MapType(cel.StringType, cel.DynType)), cel.Variable("node", cel.StringType),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
	)
})

// Expression is a compiled condition.
type Expression struct{ program cel.Program }

// Compile checks an expression as far as that can be done without an object.
func Compile(text string) (Expression, error) {
	if strings.TrimSpace(text) == "" {
		return Expression{}, errors.New("it is empty")
	}
	env, err := environment()
	if err != nil {
		return Expression{}, err
	}
	tree, issues := env.Compile(text)
	if issues.Err() != nil {
		return Expression{}, describe(issues.Errors()[0], text)
	}
	if result := tree.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return Expression{}, notBoolean(result.String())
	}
	program, err := env.Program(tree, cel.CostLimit(costLimit))
	return Expression{program}, err
}

func describe(issue *cel.Error, text string) error {
	message := strings.TrimSuffix(issue.Message, " (in container '')")
	switch at := issue.Location; {
	case at.Line() < 1:
		return errors.New(message)
	case strings.Contains(strings.TrimSpace(text), "\n"):
		return fmt.Errorf("%s, at column %d of its line %d", message, at.Column()+1, at.Line())
	default:
		return fmt.Errorf("%s, at column %d", message, at.Column()+1)
	}
}

func notBoolean(kind string) error {
	return fmt.Errorf("it must be true or false, and is of type %s", kind)
}

// Holds evaluates the expression. An error may quote any value of the object.
func (e Expression) Holds(object map[string]any, node string) (bool, error) {
	result, _, err := e.program.Eval(map[string]any{"object": object, "node": node})
	if errors.As(err, new(interpreter.EvalCancelledError)) {
		return false, ErrTooCostly
	} else if err != nil {
		return false, err
	}
	holds, isBoolean := result.Value().(bool)
	if !isBoolean {
		return false, notBoolean(result.Type().TypeName())
	}
	return holds, nil
}
