package view

import (
	"regexp"
	"strings"

	"github.com/talward/talward/internal/base/shell"
)

// Commands makes a talward command work as it is printed. Whoever words a fix does not
// know how talward was started, so the flags that choose the cluster are added here.
type Commands struct {
	// Flags holds what to add to each command, such as "etcd snapshot".
	Flags map[string][]Flag
	// Typed is the start of the user's own command line, which has its flags already.
	Typed string
}

// Flag is a flag with its value.
type Flag struct{ Name, Value string }

// A command is no part of a path or of a longer name.
var ownCommand = regexp.MustCompile(`(?:^|[^\w./-])(talward ([a-z]+)\b( [a-z]+\b)?)`)

// Complete returns a text with the flags behind each command in it, and so ahead of any "--".
func (c Commands) Complete(text string) string {
	var completed strings.Builder
	for {
		at := ownCommand.FindStringSubmatchIndex(text)
		if at == nil {
			return completed.String() + text
		}
		start, end := at[2], at[3]
		if _, twoWords := c.Flags[text[at[4]:end]]; !twoWords {
			end = at[5]
		}
		completed.WriteString(text[:end])
		if c.Typed == "" || !strings.HasPrefix(text[start:], c.Typed) {
			for _, flag := range c.Flags[text[at[4]:end]] {
				completed.WriteString(" " + shell.Command(flag.Name, flag.Value))
			}
		}
		text = text[end:]
	}
}
