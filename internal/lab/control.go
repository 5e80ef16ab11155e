package lab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/safefile"
)

// Files in the lab's data folder. The first holds the URL at which other
// processes reach a running lab, and the second the ledger of one that has ended.
const (
	controlFile = "control"
	ledgerFile  = "ledger.json"
)

// Serve lets Remote reach the lab until the context ends. It calls ready once
// that works, and leaves the ledger behind.
func (l *Lab) Serve(ctx context.Context, ready func()) error {
	socket, err := listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	// Only who can read the lab's folder can guess the path.
	secret := "/" + rand.Text()
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+secret+"/ledger", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(l.Ledger())
	})
	routes.HandleFunc("POST "+secret+"/do", func(w http.ResponseWriter, r *http.Request) {
		if err := l.Do(r.Context(), r.FormValue("action"), r.FormValue("node")); err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(socket) }()
	defer server.Close()

	control := filepath.Join(l.dir, controlFile)
	if err := safefile.Replace(control, []byte("http://"+socket.Addr().String()+secret), safefile.Private); err != nil {
		return err
	}
	ready()
	<-ctx.Done()
	ledger, err := json.Marshal(l.Ledger())
	return errors.Join(err, safefile.Replace(filepath.Join(l.dir, ledgerFile), ledger, safefile.Public), os.Remove(control))
}

// Remote is the lab in a folder, from another process.
type Remote struct{ Dir string }

var errNotRunning = errors.New("no lab is running")

func (r Remote) call(ctx context.Context, method, path string) ([]byte, error) {
	notRunning := fmt.Errorf("%w in %s; start one with talward-lab up", errNotRunning, r.Dir)
	base, err := os.ReadFile(filepath.Join(r.Dir, dataDir, controlFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notRunning
	} else if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, string(base)+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Join(notRunning, ctx.Err())
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(strings.TrimSpace(string(body)))
	}
	return body, err
}

// Do is Lab.Do.
func (r Remote) Do(ctx context.Context, action, node string) error {
	_, err := r.call(ctx, http.MethodPost, "/do?"+url.Values{"action": {action}, "node": {node}}.Encode())
	return err
}

// Ledger is Lab.Ledger. It also works once the lab has been stopped.
func (r Remote) Ledger(ctx context.Context) (ledger Ledger, err error) {
	text, err := r.call(ctx, http.MethodGet, "/ledger")
	if errors.Is(err, errNotRunning) {
		if last, readErr := os.ReadFile(filepath.Join(r.Dir, dataDir, ledgerFile)); readErr == nil {
			text, err = last, nil
		}
	}
	if err == nil {
		err = json.Unmarshal(text, &ledger)
	}
	return ledger, err
}
