#!/usr/bin/env bash
# Makes the named programs available in bin/. Each comes from PATH, else from
# conda-forge, else from its maker's release with the published checksum verified.
set -euo pipefail

kubernetes=1.34.3 talos=1.12.6 sops=3.13.1 golangci=2.12.2 helm=4.2.0 pyyaml=6.0

root=$(cd "$(dirname "$0")/.." && pwd)
store=$root/.tools
mkdir -p "$root/bin" "$store"
PATH=$root/bin:$PATH
os=$(go env GOHOSTOS) arch=$(go env GOHOSTARCH)

fail() {
	echo "tools: $*" >&2
	exit 1
}

package() {
	case $1 in
	kube-*) echo "kubernetes-server=$kubernetes" ;;
	kubelet | kubeadm) echo "kubernetes-node=$kubernetes" ;;
	kubectl) echo "kubernetes-client=$kubernetes" ;;
	talosctl) echo "talosctl=$talos" ;;
	sops) echo "go-sops=$sops" ;;
	helm) echo "kubernetes-helm=$helm" ;;
	golangci-lint) echo "golangci-lint=$golangci" ;;
	python-yaml) echo "pyyaml=$pyyaml" ;;
	*) fail "no source is known for $1" ;;
	esac
}

from_conda() {
	local manager spec prefix program=${1/python-yaml/python3}
	manager=$(command -v micromamba || command -v mamba || command -v conda) || return 1
	spec=$(package "$1")
	prefix=$store/${spec/=/-}
	if [ ! -x "$prefix/bin/$program" ]; then
		echo "tools: installing $spec" >&2
		rm -rf "$prefix"
		"$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$spec" >&2 || return 1
	fi
	ln -sf "$prefix/bin/$program" "$root/bin/$1"
}

# download URL SUMS_URL saves a file in the store, if its SHA-256 is the published one.
download() {
	local name=${1##*/} want have
	echo "tools: downloading $1" >&2
	curl --fail --silent --show-error --location --output "$store/$name.part" "$1" || fail "cannot download $1"
	want=$(curl --fail --silent --show-error --location "$2" | awk -v name="$name" 'NF == 1 || $2 == name || $2 ~ "[*/]" name "$" { print $1 }')
	have=$(sha256sum "$store/$name.part" | cut -d' ' -f1)
	if [ "$have" != "$want" ]; then
		rm -f "$store/$name.part"
		fail "$name has the checksum $have, and $2 says ${want:-nothing}"
	fi
	mv "$store/$name.part" "$store/$name"
}

from_release() {
	local base file
	case $1 in
	kube*)
		base=https://dl.k8s.io/release/v$kubernetes/bin/$os/$arch file=$1
		download "$base/$file" "$base/$file.sha256"
		;;
	talosctl)
		base=https://github.com/siderolabs/talos/releases/download/v$talos file=talosctl-$os-$arch
		download "$base/$file" "$base/sha256sum.txt"
		;;
	sops)
		base=https://github.com/getsops/sops/releases/download/v$sops file=sops-v$sops.$os.$arch
		download "$base/$file" "$base/sops-v$sops.checksums.txt"
		;;
	helm)
		base=https://get.helm.sh file=helm-v$helm-$os-$arch.tar.gz
		download "$base/$file" "$base/$file.sha256sum"
		tar -xzf "$store/$file" -C "$store"
		file=$os-$arch/helm
		;;
	golangci-lint)
		base=https://github.com/golangci/golangci-lint/releases/download/v$golangci file=golangci-lint-$golangci-$os-$arch
		download "$base/$file.tar.gz" "$base/golangci-lint-$golangci-checksums.txt"
		tar -xzf "$store/$file.tar.gz" -C "$store"
		file=$file/golangci-lint
		;;
	python-yaml) fail "install Python 3 with PyYAML, or micromamba" ;;
	esac
	chmod +x "$store/$file"
	ln -sf "$store/$file" "$root/bin/$1"
}

for program in "$@"; do
	package "$program" >/dev/null
	command -v "$program" >/dev/null || from_conda "$program" || from_release "$program"
done
