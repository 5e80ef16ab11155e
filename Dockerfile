# The images of talward-controller and talward-karpenter, from the programs of make dist.
# Build them with make images.

FROM --platform=$BUILDPLATFORM alpine:3 AS certificates

FROM scratch
ARG PROGRAM
ARG TARGETARCH
COPY --from=certificates /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --chmod=755 dist/${PROGRAM}-linux-${TARGETARCH} /program
USER 65532:65532
ENTRYPOINT ["/program"]
