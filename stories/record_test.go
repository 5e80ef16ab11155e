package stories

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/recording"
)

// Only a program that the machines have started reaches them, so the test runs itself as the recorder.
var (
	recordNode  = flag.String("record_node", "", "internal: only record the machine at this address")
	recordStage = flag.String("record_stage", "", "internal: the stage that it must be at throughout")
)

func recordMain() int {
	if err := recordOne(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func recordOne(ctx context.Context) (err error) {
	var config *clientconfig.Config
	if *recordStage != "maintenance" {
		if config, err = clientconfig.Open("talosconfig"); err != nil {
			return err
		}
	}
	answers, err := recording.Record(ctx, *recordNode, config)
	if err != nil {
		return err
	} else if answers.Stage().String() != *recordStage {
		return fmt.Errorf("%s is at the stage %s, not %s", *recordNode, answers.Stage(), *recordStage)
	}
	return answers.Save(*recordTo)
}

func (w *world) recordAt(ctx context.Context, stage, state, node string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var output strings.Builder
	args := []string{"-record_node", w.site.address(node), "-record_stage", stage, "-record", filepath.Join(*recordTo, state)}
	if _, err := w.execute(ctx, &output, &output, self, args...); err != nil {
		return fmt.Errorf("recording %s: %w: %s", state, err, &output)
	}
	return nil
}

// record saves what a node answers now, if that was asked for.
func (w *world) record(state, node string) {
	w.Helper()
	if *recordTo == "" {
		return
	}
	stage, err := w.ask(node, stageQuery...)
	if err != nil {
		stage = "maintenance"
	}
	if err := w.recordAt(w.Context(), stage, state, node); err != nil {
		w.Error(err)
	}
}

// recordWhileInstalling watches a node until the function that it returns is called.
func (w *world) recordWhileInstalling(node string) (stop func()) {
	if *recordTo == "" {
		return func() {}
	}
	ctx, cancel := context.WithCancel(w.Context())
	outcome := make(chan error, 1)
	go func() {
		outcome <- wait.Until(ctx, w.site.timeout, nil, func(context.Context) (string, error) {
			if w.stageIs(node, "installing") != nil {
				return "the installer", nil //nolint:nilerr // It has not started.
			}
			return "", w.recordAt(ctx, "installing", recording.Installing, node)
		})
	}()
	return func() {
		// Talos 1.12 does not answer while it installs, and a fast install can be missed.
		if cancel(); <-outcome != nil {
			w.Logf("the state %s was not recorded", recording.Installing)
		}
	}
}
