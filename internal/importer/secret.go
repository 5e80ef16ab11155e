package importer

import (
	"context"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

var (
	// Whoever has a webhook's URL may use it, and an id in a URL's path or query often serves so too.
	webhook = regexp.MustCompile(`(?i)https?://(hooks?\.[^\s/]+|\S+/(web)?hooks?)/\S|` +
		`https?://\S+[/=]([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})\b`)
	longWord = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
	// These look random, and are public.
	publicKey = regexp.MustCompile(`(?i)publickey$|^(ca|crt|certificates|serial|wwid)$`)

	setting  = regexp.MustCompile(`([\w.-]+)"?: +["']?([^\s"',]+)`)
	freeText = regexp.MustCompile(`\b(env|environment|variables|contents?|manifest)"?:`)
)

// LooksSecret reports whether a text is secret by the keys that it stands under, or by its shape.
func LooksSecret(text string, keys ...string) bool {
	if machineconfig.IsCredential(text, keys...) || webhook.MatchString(text) {
		return true
	}
	return !slices.ContainsFunc(keys, publicKey.MatchString) && !strings.HasPrefix(text, "/dev/") &&
		slices.ContainsFunc(longWord.FindAllString(text, -1), isRandom)
}

// isRandom tells a token from a digest, which has one case, and from a name in camel case, which has few capitals.
func isRandom(word string) bool {
	lower := 0
	for _, c := range word {
		if c >= 'a' {
			lower++
		}
	}
	return lower > 0 && 4*lower < 3*len(word) && word != strings.ToLower(word) && strings.ContainsAny(word, "0123456789")
}

// HasSecret is LooksSecret for every value of a tree.
func HasSecret(node *yaml.Node, keys ...string) bool {
	for key, value := range yamlfile.Entries(node) {
		if HasSecret(value, key.Value) {
			return true
		}
	}
	return LooksSecret(yamlfile.Text(node), keys...) ||
		slices.ContainsFunc(yamlfile.Items(node), func(item *yaml.Node) bool { return HasSecret(item, keys...) })
}

// mayHoldSecret judges a patch by its lines, since a template is not YAML yet.
func mayHoldSecret(text string) bool {
	return freeText.MatchString(text) || LooksSecret(text) ||
		slices.ContainsFunc(setting.FindAllStringSubmatch(text, -1), func(pair []string) bool { return LooksSecret(pair[2], pair[1]) })
}

// Guards knows which files of a source are guarded: in clear, and either ignored by Git or
// neither in Git nor readable by everyone.
type Guards struct {
	// Main is the source's own cluster file.
	Main    string
	guarded map[string]bool
}

// Inspect records whether a file is guarded.
func (g *Guards) Inspect(ctx context.Context, file yamlfile.File) {
	if g.guarded == nil {
		g.guarded = map[string]bool{}
	}
	g.guarded[file.Path] = !file.Encrypted &&
		(safefile.IsIgnored(ctx, file.Path) || isUnreadable(file.Path) && !safefile.IsTracked(ctx, file.Path))
}

// Has reports whether a file is guarded.
func (g *Guards) Has(path string) bool { return g.guarded[path] }

// Covers reports whether text from a file has to stay private. Where the main file is guarded
// too, the cause may be a umask or an ignored folder, so the text decides.
func (g *Guards) Covers(path string, text []byte) bool {
	return g.guarded[path] && (!g.guarded[g.Main] || mayHoldSecret(string(text)))
}

func isUnreadable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o004 == 0 && runtime.GOOS != "windows"
}

// KeepPrivate keeps a patch from Git and from other users, and says so.
func (p *Project) KeepPrivate(patch *Patch, source string) {
	note := finding.NotImported.Notef("Git ignores this file or others cannot read it, " +
		"so the patches made from it have mode 0600 and are in .gitignore").
		At(finding.Source{File: source}).Fixf("encrypt them with sops, and take them out of .gitignore")
	isSame := func(f finding.Finding) bool { return f.Source == note.Source && f.Message == note.Message }
	patch.Private = true
	if !slices.ContainsFunc(p.Findings, isSame) {
		p.Findings.Add(note)
	}
}

// KeepClusterFilePrivate is for a key of the cluster file that has a secret, with no SOPS key to encrypt it for.
func (p *Project) KeepClusterFilePrivate(key string, source finding.Source) {
	if !p.Private {
		p.Private = true
		p.Findings.Add(finding.NotImported.Notef("%s has a secret in clear, so the cluster file has mode 0600 and is in .gitignore", key).
			At(source).
			Fixf("to commit it, encrypt that value in the source with sops, and import again"))
	}
}
