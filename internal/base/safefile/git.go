package safefile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
)

// IgnoreFile holds the patterns that Git skips. Those in a file's own folder overrule all others.
const IgnoreFile = ".gitignore"

var (
	globSpecial = regexp.MustCompile(`[\\*?\[ #!]`)
	// One pattern stands for all of a series of dated files.
	timestamp = regexp.MustCompile(`\d{8}T\d{6}(\.\d+)?Z`)
	// Likewise for scratch folders, whose lines would outlive them.
	scratch = regexp.MustCompile(`\.talward-\d+/`)
)

// Pattern returns the line of a .gitignore for a path below its folder.
func Pattern(name string) string {
	literal := globSpecial.ReplaceAllString(filepath.ToSlash(name), `\$0`)
	literal = scratch.ReplaceAllString(literal, ".talward-*/")
	return strings.NewReplacer("\n", "?", "\r", "?").Replace(timestamp.ReplaceAllString(literal, "*Z"))
}

// patternsFor returns the lines for files whose folder is at prefix, and for the temporary
// files that a crash may leave.
func patternsFor(prefix string, names []string) []string {
	patterns := []string{TempPattern}
	for _, name := range names {
		patterns = append(patterns, "/"+Pattern(prefix+name))
	}
	return patterns
}

// IgnoreOwn has Git skip files of a folder that is talward's own, and the .gitignore that it
// makes for them. It works whether the repository exists already or is made later.
func IgnoreOwn(dir string, names ...string) error {
	patterns := patternsFor("", names)
	if _, err := os.Lstat(filepath.Join(dir, IgnoreFile)); errors.Is(err, fs.ErrNotExist) {
		patterns = append(patterns, "/"+IgnoreFile)
	}
	_, err := AddPatterns(dir, patterns...)
	return err
}

// Ignore has Git skip files of a folder that is the user's. Its .gitignore moves with the
// folder, and info/exclude outlasts a stash or a checkout, so both get the names.
func Ignore(ctx context.Context, dir string, names ...string) error {
	// git may be absent, or distrust the repository's owner.
	excluded := inWorkTree(dir) && exclude(ctx, dir, names) == nil
	lacksRules := requireAbsent(filepath.Join(dir, IgnoreFile)) == nil
	switch root := workTree(dir); {
	case ctx.Err() != nil:
		return ctx.Err()
	case root != "" && root != Canonical(dir):
		return IgnoreOwn(dir, names...)
	case excluded && lacksRules:
		return nil
	}
	// People add their own rules to the file at the root, so that one must not hide itself.
	_, err := AddPatterns(dir, patternsFor("", names)...)
	return err
}

// exclude lists files in the repository's info/exclude.
func exclude(ctx context.Context, dir string, names []string) error {
	output, err := gitIn(ctx, dir, "rev-parse", "--git-path", "info/exclude", "--show-prefix").Output()
	if err != nil {
		return err
	}
	file, prefix, _ := strings.Cut(strings.TrimSuffix(string(output), "\n"), "\n")
	if !filepath.IsAbs(file) {
		file = filepath.Join(Canonical(dir), file)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	_, err = appendPatterns(file, patternsFor(prefix, names))
	return err
}

// IsIgnored reports whether Git skips a file.
func IsIgnored(ctx context.Context, file string) bool {
	// Without "./", Git gives a leading colon a meaning.
	return gitIn(ctx, filepath.Dir(file), "check-ignore", "-q", "--", "./"+filepath.Base(file)).Run() == nil
}

func gitIn(ctx context.Context, dir string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	command.Dir = dir
	return command
}

// AddPatterns appends to a folder's .gitignore what it does not cover yet.
func AddPatterns(dir string, patterns ...string) (changed bool, err error) {
	name := filepath.Join(dir, IgnoreFile)
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return false, finding.FileExists.Errorf("Git does not read %s, which is a link or a folder, "+
			"so it would not skip the secrets there", name).
			Fixf("make it a plain file, or write to another folder")
	}
	return appendPatterns(name, patterns)
}

func appendPatterns(name string, patterns []string) (changed bool, err error) {
	text, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if patterns = slices.DeleteFunc(slices.Clone(patterns), parseRules(text).cover); len(patterns) == 0 {
		return false, nil
	}
	addition := "# talward: secrets in clear, and files of this workstation\n" + strings.Join(patterns, "\n") + "\n"
	if len(text) > 0 {
		addition = "\n" + addition
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, Public)
	if err != nil {
		return false, err
	}
	_, err = file.WriteString(addition)
	return true, errors.Join(err, file.Sync(), file.Close())
}

// rules are the lines of a .gitignore that no later exception can undo.
type rules struct {
	lines map[string]bool
	globs []string
}

func parseRules(text []byte) rules {
	r := rules{lines: map[string]bool{}}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		if strings.HasPrefix(line, "!") {
			r = rules{lines: map[string]bool{}}
			continue
		}
		// Go reads other forms of a glob differently than Git.
		if r.lines[line] = true; strings.Contains(line, "*") && !strings.ContainsAny(line, "?[#") {
			r.globs = append(r.globs, line)
		}
	}
	return r
}

func (r rules) cover(pattern string) bool {
	name, anchored := strings.CutPrefix(pattern, "/")
	return r.lines[pattern] || r.lines[name] || slices.ContainsFunc(r.globs, func(glob string) bool {
		if anchored {
			glob = strings.TrimPrefix(glob, "/")
		}
		matches, _ := path.Match(glob, name)
		return matches && !strings.Contains(name, `\`)
	})
}

// hide runs ignore for one secret file. Folders that have nothing to do with a repository
// or a project, such as one for backups, are left as they are.
func hide(file string, ignore func(dir string, names ...string) error) error {
	dir := filepath.Dir(file)
	switch {
	case inWorkTree(dir):
		return ignore(dir, filepath.Base(file))
	case inWorkingFolder(dir):
		// There is no repository yet, so a failure here exposes nothing.
		_ = ignore(dir, filepath.Base(file))
	}
	return nil
}

// hideUntracked is hide for a file that the user names.
func hideUntracked(ctx context.Context, file string) error {
	if err := RequireUntracked(ctx, filepath.Dir(file), filepath.Base(file)); err != nil {
		return err
	}
	if err := hide(file, func(dir string, names ...string) error { return Ignore(ctx, dir, names...) }); err != nil {
		return fmt.Errorf("keeping %s out of Git: %w", file, err)
	}
	return nil
}

func inWorkTree(dir string) bool {
	return os.Getenv("GIT_WORK_TREE") != "" || workTree(dir) != ""
}

// workTree returns the nearest folder at or above dir that has a .git, if any does.
func workTree(dir string) string {
	for dir = Canonical(dir); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		} else if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func inWorkingFolder(dir string) bool {
	relative, err := filepath.Rel(Canonical("."), Canonical(dir))
	return err == nil && filepath.IsLocal(relative)
}

// Canonical returns one spelling for all the paths to an existing file.
func Canonical(file string) string {
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		file = resolved
	}
	if !filepath.IsAbs(file) {
		// The shell's name for the working folder may have links in it too.
		here, _ := os.Getwd()
		if here, err := filepath.EvalSymlinks(here); err == nil {
			return filepath.Join(here, file)
		}
	}
	return file
}
