package safefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
)

// RequireUntracked refuses names that Git tracks in a folder: it stages their changes
// whatever a .gitignore says.
func RequireUntracked(ctx context.Context, dir string, names ...string) error {
	if len(names) == 0 || !inWorkTree(dir) {
		return nil
	}
	tracks, err := askGit(ctx, dir)
	if err != nil && ctx.Err() == nil {
		// In a container git may be absent, or distrust a repository of another owner.
		tracks, err = searchIndex(dir)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return finding.FileUnreadable.Errorf("cannot tell whether Git tracks %s: git fails there, and %v", filepath.Join(dir, names[0]), err).
			Fixf("make `%s` work, or write outside the repository", shell.Command("git", "-C", dir, "ls-files"))
	}
	var tracked []string
	for _, name := range names {
		if name = filepath.ToSlash(name); tracks(name) {
			tracked = append(tracked, name)
		}
	}
	if len(tracked) == 0 {
		return nil
	}
	first := filepath.Join(dir, tracked[0])
	return finding.FileExists.Errorf("Git tracks %s, so the secrets that talward would write to it would be in the next commit", first).
		At(finding.Source{File: first}).
		Fixf("%s", shell.Command(append([]string{"git", "-C", dir, "rm", "--cached", "--"}, tracked...)...))
}

// IsTracked reports whether Git says that it tracks a file.
func IsTracked(ctx context.Context, file string) bool {
	tracks, _ := askGit(ctx, filepath.Dir(file))
	return tracks(filepath.Base(file))
}

func askGit(ctx context.Context, dir string) (tracks func(name string) bool, err error) {
	output, err := gitIn(ctx, dir, "ls-files", "-z").Output()
	listed := strings.Split(string(output), "\x00")
	return func(name string) bool { return slices.Contains(listed, name) }, err
}

// searchIndex answers as askGit does, and runs no program.
func searchIndex(dir string) (tracks func(name string) bool, err error) {
	root := workTree(dir)
	prefix, err := filepath.Rel(root, Canonical(dir))
	if err != nil {
		return nil, errors.New("there is no .git at or above that folder")
	}
	index, err := readIndex(root)
	return func(name string) bool {
		path := filepath.ToSlash(filepath.Join(prefix, name))
		// A path follows its length, or else the flag for `git add -N` or for skip-worktree.
		return slices.ContainsFunc([][]byte{{byte(len(path))}, {0x20, 0}, {0x40, 0}}, func(before []byte) bool {
			return bytes.Contains(index, append(before, path+"\x00"...))
		})
	}, err
}

// readIndex returns a work tree's index if that spells out every path, as it does by default.
func readIndex(root string) ([]byte, error) {
	gitDir := filepath.Join(root, ".git")
	// In a submodule or a linked work tree, it is a file that names the folder.
	if link, err := os.ReadFile(gitDir); err == nil {
		if gitDir = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")); !filepath.IsAbs(gitDir) {
			gitDir = filepath.Join(root, gitDir)
		}
	}
	entries, err := os.ReadDir(gitDir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(gitDir, "index")
	index, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Nothing was ever added.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	plain := bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x02")) || bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x03"))
	split := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), "sharedindex.") })
	if !plain || split {
		return nil, fmt.Errorf("%s has a form that only git reads", path)
	}
	return index, nil
}
