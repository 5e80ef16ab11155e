package yamlfile

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	plainText = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	keyword   = regexp.MustCompile(`^(?i:null|true|false|y|n|yes|no|on|off)$`)
)

// Inline spells texts for a snippet of YAML on one line, as the items of a list if
// there are several. Go's escapes are YAML's too.
func Inline(texts ...string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		if items[i] = text; !plainText.MatchString(text) || keyword.MatchString(text) {
			items[i] = strconv.Quote(text)
		}
	}
	return strings.Join(items, ", ")
}
