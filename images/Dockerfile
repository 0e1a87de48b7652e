# For those who have a Docker engine; `make images` needs none. From the repository's root:
#   docker build -f images/Dockerfile --target operator -t REGISTRY/lull-operator:0.3.0 .
#   docker build -f images/Dockerfile --target agent -t REGISTRY/lull-agent:0.3.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN make roots

FROM scratch AS operator
COPY --from=build /src/target/roots/lull-operator/ /
USER 65532:65532
ENTRYPOINT ["/lull-operator"]

FROM scratch AS agent
COPY --from=build /src/target/roots/lull-agent/ /
USER 65532:65532
ENTRYPOINT ["/lull-agent"]
