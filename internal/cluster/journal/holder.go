package journal

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/safefile"
)

// mostDead bounds the list of runs that have ended without ever reaching Kubernetes. The
// first of the list is kept, since it is the last that did.
const mostDead = 16

// identify names this run, and lists the earlier ones whose Lease it may take without a wait:
// those that held this very lock file, since they are dead if the file lock is ours. A copy of the
// folder, such as a CI cache, is another file, and does not list a run that began after it was made.
func (l *Lock) identify() error {
	file, err := fileMark(l.file.Path())
	if err != nil {
		return err
	}
	earlier, err := os.ReadFile(l.holdersPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	host, _ := os.Hostname()
	l.holder = fmt.Sprintf("%s pid %d (%s%s", host, os.Getpid(), strings.ToLower(rand.Text()[:12]), file)
	l.dead = slices.DeleteFunc(strings.Split(string(earlier), "\n"), func(holder string) bool { return !strings.HasSuffix(holder, file) })
	if len(l.dead) > mostDead {
		l.dead = slices.Delete(l.dead, 1, 2)
	}
	return l.saveHolders(append(slices.Clone(l.dead), l.holder))
}

// fileMark returns how the name of each run ends that has held a lock file.
func fileMark(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	host, _ := os.Hostname()
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", host, path, fileID(info)))
	return fmt.Sprintf("-%x)", sum[:6]), nil
}

// forgetDead is for when the Lease names this run. A list that stays longer does no harm.
func (l *Lock) forgetDead() { _ = l.saveHolders([]string{l.holder}) }

// saveHolders does not flush: a list that a power cut takes costs only the wait for the Lease.
func (l *Lock) saveHolders(holders []string) error {
	return safefile.ReplaceDerived(l.holdersPath(), []byte(strings.Join(holders, "\n")), safefile.Private)
}

func (l *Lock) holdersPath() string { return filepath.Join(filepath.Dir(l.file.Path()), "holders") }
