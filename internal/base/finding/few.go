package finding

import (
	"fmt"
	"slices"
	"strings"
)

// Few is a list in a message, of which only the first items are named. A finding
// that gets one as an argument keeps the rest, so that a view can show them.
type Few struct {
	Items     []string
	Separator string
	Shown     int
}

// FewOf lists the first five items, with commas.
func FewOf(items []string) Few { return Few{Items: items, Separator: ", ", Shown: 5} }

// IsCut reports whether some items go unnamed. "And 1 more" would save nothing.
func (l Few) IsCut() bool { return len(l.Items) > l.Shown+1 }

// Whole names every item.
func (l Few) Whole() string { return strings.Join(l.Items, l.Separator) }

func (l Few) String() string {
	if !l.IsCut() {
		return l.Whole()
	}
	return fmt.Sprintf("%s and %d more", strings.Join(l.Items[:l.Shown], l.Separator), len(l.Items)-l.Shown)
}

// Listing keeps the rest of each list among the values, which the message has been made from.
func (f Finding) Listing(values ...any) Finding {
	for _, value := range values {
		if list, ok := value.(Few); ok && list.IsCut() {
			f.Cut = append(slices.Clip(f.Cut), list)
		}
	}
	return f
}

// Whole returns the finding with every item of its lists in the message.
func (f Finding) Whole() Finding {
	for _, list := range f.Cut {
		f.Message = strings.Replace(f.Message, list.String(), list.Whole(), 1)
	}
	f.Cut = nil
	return f
}
