#!/usr/bin/env bash
# Turns five blank lab machines into a cluster, rolls a change out, repairs a full
# disk, meets a refusal, and cleans up. Run it through make demo.
set -euo pipefail

work=$(mktemp -d)
lab=
cleanup() {
	if [ -n "$lab" ]; then
		kill "$lab" 2>/dev/null || true
		wait "$lab" || true
	fi
	rm -rf "$work"
}
trap cleanup EXIT
trap 'exit 130' INT TERM

# show STATUS COMMAND... prints a command, runs it, and insists on its exit status.
show() {
	local want=$1 status=0
	shift
	printf '\n$ %s\n' "$*"
	"$@" || status=$?
	if [ "$status" -ne "$want" ]; then
		echo "demo: that exited with $status, not $want" >&2
		exit 1
	fi
}

cp -R "$(dirname "$0")/../examples/lab/cluster.yaml" "$(dirname "$0")/../examples/lab/patches" "$work"
cd "$work"
umask 077
talosctl gen secrets
talward talosconfig >talosconfig
talward kubeconfig >kubeconfig
export TALOSCONFIG=talosconfig KUBECONFIG=kubeconfig KUBECACHEDIR=$work/cache

echo '$ talward-lab up --dir lab &'
mkfifo ready
talward-lab up --dir lab >ready 2>lab.log &
lab=$!
if ! read -r line <ready; then
	cat lab.log >&2
	exit 1
fi
echo "$line"

show 0 talward apply --yes
show 0 talward status
show 0 talosctl --nodes 127.78.0.11 etcd members
show 0 kubectl get nodes

printf '\n# A change that needs a reboot, on the workers first.\n'
echo 'machine: {env: {GREETING: hello}}' >patches/env.yaml
show 0 talward apply --pool workers --yes

printf '\n# A disk fills up. doctor says what to run, and that wipes only /var.\n'
show 0 talward-lab "do" --dir lab fill-disk cp2
show 1 talward doctor
show 0 talward repair cp2 --yes
show 0 talward doctor

printf '\n# With one control plane off, rebooting another would break quorum.\n'
show 0 talward-lab "do" --dir lab power-off cp3
show 3 talward reboot cp1 --yes

printf '\nThe demo is over, and the lab is being removed.\n'
