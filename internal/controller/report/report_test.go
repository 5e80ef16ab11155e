package report

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/finding"
)

const code finding.Code = "some-code"

func TestAStatusHasErrorsFirstAndEachCauseOnce(t *testing.T) {
	broken := code.Errorf("no route to https://me:hunter2@proxy").Fixf("mend\x1b it")
	got := Findings(finding.List{code.Notef("a note").On("w3"), broken.On("w1"), broken.On("w2")})
	want := []v1alpha1.Finding{
		{
			Code: "some-code", Severity: "error", Node: "w1", Nodes: []string{"w1", "w2"},
			Message: "no route to https://(redacted)@proxy", Fix: "mend\ufffd it",
		},
		{Code: "some-code", Severity: "note", Node: "w3", Message: "a note"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAStatusHasTwentyFindingsAndCountsTheRest(t *testing.T) {
	for count, last := range map[int]string{19: "number 19", 20: "number 20", 21: "2 more findings", 100: "81 more findings"} {
		var findings finding.List
		for i := range count {
			findings.Add(code.Errorf("number %d", i+1))
		}
		got := Findings(findings)
		if end := got[len(got)-1]; len(got) != min(count, 20) || !strings.HasPrefix(end.Message, last) || end.Severity != "error" {
			t.Errorf("of %d, got %d that end with %+v", count, len(got), end)
		}
	}
}

func TestAFindingNamesFiftyNodesAndCountsTheRest(t *testing.T) {
	for count, more := range map[int]int32{50: 0, 51: 1, 300: 250} {
		var findings finding.List
		for i := range count {
			findings.Add(code.Errorf("broken").On(fmt.Sprint("w", i)))
		}
		if got := Findings(findings); len(got) != 1 || len(got[0].Nodes) != 50 || got[0].MoreNodes != more {
			t.Errorf("of %d, got %+v", count, got)
		}
	}
}

func TestStoredTextIsPrintableAndShort(t *testing.T) {
	full := strings.Repeat("a", 8<<10)
	for name, c := range map[string]struct{ text, want string }{
		"a patch":               {"machine:\n  name: ä日本\n", "machine:\n  name: ä日本\n"},
		"terminal escapes":      {"a\x1b[2Jb\rc\u202ed", "a\ufffd[2Jb\ufffdc\ufffdd"},
		"as long as it may be":  {full, full},
		"longer":                {full + "b", full + "…"},
		"longer once printable": {full[1:] + "\x1b", full[1:] + "…"},
		"cut within a letter":   {full[1:] + "日", full[1:] + "…"},
		"cut within a password": {full[16:] + " https://me:hunter2@proxy", full[16:] + " https://(redact…"},
	} {
		if got := Text(c.text); got != c.want {
			t.Errorf("%s: got %d bytes that end with %q", name, len(got), got[max(0, len(got)-40):])
		}
	}
}

func TestAStatusHoldsNoTokenThatANodeQuotes(t *testing.T) {
	got := Findings(finding.List{finding.Failed.Errorf("the node says: token abcdef.0123456789abcdef is refused")})
	if want := "the node says: token (redacted) is refused"; got[0].Message != want {
		t.Errorf("got %q", got[0].Message)
	}
}

func recorded(t *testing.T, events *Events) []corev1.Event {
	t.Helper()
	var list corev1.EventList
	if err := events.Client.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	return list.Items
}

func TestAnEventHasTheFindingsNodesAndFix(t *testing.T) {
	about := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "p", UID: "1"}}
	involved := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "ops", Name: "p", UID: "1"}
	for want, f := range map[string]v1alpha1.Finding{
		"Normal: slow":                     {Severity: "note"},
		"Warning: w1: slow":                {Severity: "warning", Node: "w1"},
		"Warning: w1, w2: slow\nfix: wait": {Severity: "error", Node: "w1", Nodes: []string{"w1", "w2"}, Fix: "wait"},
		"Warning: w1, w2 and 7 more: slow": {Severity: "error", Node: "w1", Nodes: []string{"w1", "w2"}, MoreNodes: 7},
	} {
		events := &Events{Client: fake.NewClientBuilder().Build()}
		f.Code, f.Message = "some-code", "slow"
		events.Finding(t.Context(), about, f)
		got := recorded(t, events)
		if len(got) != 1 {
			t.Fatalf("%q: got %+v", want, got)
		}
		if e := got[0]; e.Type+": "+e.Message != want || e.Reason != "some-code" || e.Namespace != "ops" || e.InvolvedObject != involved {
			t.Errorf("%q: got %+v", want, e)
		}
	}
}

func TestAnEqualEventMovesTheTimeOfTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, about := &Events{Client: fake.NewClientBuilder().Build()}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1", UID: "1"}}
		first := time.Now()
		events.Record(t.Context(), about, corev1.EventTypeWarning, "slow", "one")
		last := <-time.After(time.Minute)
		events.Record(t.Context(), about, corev1.EventTypeWarning, "slow", "one")
		if got := recorded(t, events); len(got) != 1 || !got[0].FirstTimestamp.Time.Equal(first) || !got[0].LastTimestamp.Time.Equal(last) {
			t.Errorf("got %+v", got)
		}
		events.Record(t.Context(), about, corev1.EventTypeWarning, "slow", "two")
		events.Record(t.Context(), about, corev1.EventTypeWarning, "late", "one")
		about.UID = "2"
		events.Record(t.Context(), about, corev1.EventTypeWarning, "slow", "one")
		if got := recorded(t, events); len(got) != 4 {
			t.Errorf("another message, reason and object make %d Events in all", len(got))
		}
	})
}

func TestAnEventAboutAnyNodeHasAValidNameAndANamespace(t *testing.T) {
	for _, name := range []string{"w1", strings.Repeat("a", 253), strings.Repeat("a", 199) + ".b", strings.Repeat("a", 199) + "-b"} {
		events := &Events{Client: fake.NewClientBuilder().Build()}
		events.Record(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, corev1.EventTypeNormal, "slow", "one")
		got := recorded(t, events)
		if len(got) != 1 || got[0].Namespace != "default" || len(validation.IsDNS1123Subdomain(got[0].Name)) > 0 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
