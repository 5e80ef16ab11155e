package safefile

import (
	"bytes"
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

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/shell"
)

// IgnoreFile holds the patterns that Git skips. Those in a file's own folder overrule all others.
const IgnoreFile = ".gitignore"

var (
	globSpecial = regexp.MustCompile(`[\\*?\[ #!]`)
	// One pattern stands for all of a series of dated files.
	timestamp = regexp.MustCompile(`\d{8}T\d{6}(\.\d+)?Z`)
)

// Pattern returns the line of a .gitignore for a path below its folder.
func Pattern(name string) string {
	literal := globSpecial.ReplaceAllString(filepath.ToSlash(name), `\$0`)
	return strings.NewReplacer("\n", "?", "\r", "?").Replace(timestamp.ReplaceAllString(literal, "*Z"))
}

// Ignore has Git skip files of a folder, and the temporary files that a crash may leave
// there. It works whether the repository exists already or is made later.
func Ignore(dir string, names ...string) error {
	patterns := []string{TempPattern}
	for _, name := range names {
		patterns = append(patterns, "/"+Pattern(name))
	}
	if _, err := os.Lstat(filepath.Join(dir, IgnoreFile)); errors.Is(err, fs.ErrNotExist) {
		patterns = append(patterns, "/"+IgnoreFile)
	}
	_, err := AddPatterns(dir, patterns...)
	return err
}

// AddPatterns appends to a folder's .gitignore what it does not cover yet.
func AddPatterns(dir string, patterns ...string) (changed bool, err error) {
	name := filepath.Join(dir, IgnoreFile)
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return false, finding.FileExists.Errorf("Git does not read %s, which is a link or a folder, so it would not skip the secrets there", name).
			Fixf("make it a plain file, or write to another folder")
	}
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

// RequireUntracked refuses names that Git tracks in a folder: it stages their changes
// whatever a .gitignore says.
func RequireUntracked(ctx context.Context, dir string, names ...string) error {
	if !inWorkTree(dir) {
		return nil
	}
	list := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "ls-files", "-z")
	list.Dir = dir
	// Where git is absent or will not open the repository, it stages nothing either.
	listed, _ := list.Output()
	var tracked []string
	for name := range bytes.SplitSeq(listed, []byte{0}) {
		if slices.Contains(names, filepath.FromSlash(string(name))) {
			tracked = append(tracked, string(name))
		}
	}
	if len(tracked) == 0 {
		return ctx.Err()
	}
	first := filepath.Join(dir, tracked[0])
	return finding.FileExists.Errorf("Git tracks %s, so the secrets that talward would write to it would be in the next commit", first).At(finding.Source{File: first}).
		Fixf("%s", shell.Command(append([]string{"git", "-C", dir, "rm", "--cached", "--"}, tracked...)...))
}

// hide keeps one secret file from Git. Folders that have nothing to do with a repository
// or a project, such as one for backups, are left as they are.
func hide(file string) error {
	dir := filepath.Dir(file)
	switch {
	case inWorkTree(dir):
		return Ignore(dir, filepath.Base(file))
	case inWorkingFolder(dir):
		// There is no repository yet, so a failure here exposes nothing.
		_ = Ignore(dir, filepath.Base(file))
	}
	return nil
}

// hideUntracked is hide for a file that the user names.
func hideUntracked(ctx context.Context, file string) error {
	if err := RequireUntracked(ctx, filepath.Dir(file), filepath.Base(file)); err != nil {
		return err
	}
	if err := hide(file); err != nil {
		return fmt.Errorf("keeping %s out of Git: %w", file, err)
	}
	return nil
}

func inWorkTree(dir string) bool {
	if os.Getenv("GIT_WORK_TREE") != "" {
		return true
	}
	for dir = Canonical(dir); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return true
		} else if dir == filepath.Dir(dir) {
			return false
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
