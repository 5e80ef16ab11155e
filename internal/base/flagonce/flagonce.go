// Package flagonce refuses a flag that takes one value and is given two. Otherwise the
// last would win without a word, and a second -f would choose another cluster.
package flagonce

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// watched remembers each distinct value that a flag has been given.
type watched struct {
	pflag.Value
	given []string
}

func (w *watched) Set(text string) error {
	err := w.Value.Set(text)
	if err == nil && !slices.Contains(w.given, w.String()) {
		w.given = append(w.given, w.String())
	}
	return err
}

// Watch prepares the flags of a command and of those below it for Check.
func Watch(command *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{command.Flags(), command.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			switch flag.Value.(type) {
			case *watched, pflag.SliceValue:
			default:
				// A switch has no value to lose, and --yes=false after --yes says what it means.
				if flag.NoOptDefVal == "" {
					flag.Value = &watched{Value: flag.Value}
				}
			}
		})
	}
	for _, child := range command.Commands() {
		Watch(child)
	}
}

// Check returns an error if a flag of the command was given different values.
func Check(command *cobra.Command) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if w, ok := flag.Value.(*watched); ok && len(w.given) > 1 {
			name := "--" + flag.Name
			if flag.Shorthand != "" {
				name = fmt.Sprintf("-%s (%s)", flag.Shorthand, name)
			}
			quoted := make([]string, len(w.given))
			for i, value := range w.given {
				quoted[i] = fmt.Sprintf("%q", value)
			}
			err = fmt.Errorf("%s takes one value, and is given %s", name, strings.Join(quoted, " and "))
		}
	})
	return err
}
