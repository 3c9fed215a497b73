# A host, as one static binary run by a user that is not root. docs/guides/install.md says how to use it.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/worldnode ./cmd/worldnode && mkdir /out/empty

FROM scratch
COPY --from=build /out/worldnode /bin/worldnode
COPY --from=build --chown=65532:65532 /out/empty /data
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
ENV PATH=/bin WORLDNODE_DATA=/data
ENV WORLDNODE_LISTEN=/ip4/0.0.0.0/tcp/4001,/ip4/0.0.0.0/udp/4001/quic-v1
VOLUME /data
EXPOSE 4001/tcp 4001/udp
ENTRYPOINT ["worldnode"]
CMD ["host"]
