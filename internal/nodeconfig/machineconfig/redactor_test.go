package machineconfig

import "testing"

func TestAWordOfEncryptedDataMasksNoPlainValue(t *testing.T) {
	r := &Redactor{Files: map[string]bool{"2.yaml": true}}
	r.Values.AddFrom("data.yaml", "admin", "default", "1", "siderolabs", "a-long-hush-hush")
	r.Values.AddFrom("2.yaml", "hush")
	r.Values.AddFrom("3.yaml", "hu5h")
	config := mustPatch(t, base(t, 13, false),
		`machine: {env: {USER: admin, default: "1", LONG: x-a-long-hush-hush, PASSWORD: byname, AGAIN: byname}}`,
		"machine: {env: {ENCRYPTED: hush}}", "machine: {env: {FIELD: hu5h}}")
	r.Learn(config)
	copied := mustPatch(t, config, "[{op: copy, from: /machine/env/ENCRYPTED, path: /machine/env/COPY}]")
	onNode := fromTyped(config.Document(Legacy).typed).Root()
	for _, c := range []struct {
		value  Value
		hidden bool
	}{
		{config.Get("machine.env.USER"), false},
		{config.Get("machine.env.default"), false},
		{config.Get("machine.kubelet.image"), false},
		{config.Get("machine.kubelet.defaultRuntimeSeccompProfileEnabled"), false},
		{config.Get("machine.env.LONG"), true},
		{config.Get("machine.env.AGAIN"), true},
		{config.Get("machine.env.ENCRYPTED"), true},
		{config.Get("machine.env.FIELD"), true},
		{copied.Get("machine.env.COPY"), true},
		{onNode.Get("machine").Get("env").Get("USER"), true},
	} {
		if _, path := r.Name(c.value); path != c.value.Path.String() || r.Hides(c.value) != c.hidden {
			t.Errorf("%s is shown as %s: %s", c.value.Path, path, r.Show(c.value))
		}
	}
}
