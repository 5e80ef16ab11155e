#!/usr/bin/env bash
# Builds a release into dist/: static programs, the charts, and their checksums.
# Run it through make dist. VERSION and PLATFORMS can be set.
set -euo pipefail
cd "$(dirname "$0")/.."

platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}
if ! [[ ${VERSION:-} =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
	echo "dist: VERSION is \"${VERSION:-}\", and must be such as v1.2.3 or v1.2.3-rc.1" >&2
	exit 1
fi

# A build that fails leaves no dist/ that could pass for a release.
rm -rf dist dist.part
mkdir dist.part
trap 'rm -rf dist.part' EXIT

for platform in $platforms; do
	os=${platform%/*} arch=${platform#*/} suffix=''
	programs=(talward)
	case $os in
	linux) programs+=(talward-lab talward-controller talward-karpenter) ;;
	windows) suffix=.exe ;;
	esac
	for program in "${programs[@]}"; do
		echo "dist: $program for $platform" >&2
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath \
			-ldflags "-s -w -X github.com/talward/talward/internal/base/version.release=$VERSION" \
			-o "dist.part/$program-$os-$arch$suffix" "./cmd/$program"
	done
done

for chart in charts/*/; do
	helm package "$chart" --version "${VERSION#v}" --app-version "$VERSION" --destination dist.part >/dev/null
done

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)
sums=$(cd dist.part && "${sum[@]}" -- *)
echo "$sums" >dist.part/sha256sums.txt
mv dist.part dist
echo "dist: $VERSION is in dist/" >&2
