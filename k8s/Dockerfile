# One image for the five services, the console, the daemon and both commands.
# Build it from the root of the repository: docker build -f k8s/Dockerfile -t REGISTRY/arda:0.2.0 .
FROM node:24-bookworm-slim AS build
WORKDIR /src
ENV NX_DAEMON=false NX_NO_CLOUD=true
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build

FROM node:24-bookworm-slim
# For `ardactl demo` and `ardactl up`. The chart's Redis has its own image.
RUN apt-get update && apt-get install -y --no-install-recommends redis-server && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /src/package.json package.json
COPY --from=build /src/bin bin
COPY --from=build /src/dist dist
# The daemon's store is a native module. Every other dependency is bundled.
COPY --from=build /src/node_modules/libsql node_modules/libsql
COPY --from=build /src/node_modules/@libsql node_modules/@libsql
COPY --from=build /src/node_modules/@neon-rs node_modules/@neon-rs
COPY --from=build /src/node_modules/detect-libc node_modules/detect-libc
ENV NODE_ENV=production
ENV PATH=/app/bin:/usr/local/bin:/usr/bin:/bin
ARG VERSION=0.2.0
ARG REVISION
ARG SOURCE
LABEL org.opencontainers.image.title="Arda"
LABEL org.opencontainers.image.description="A self-hosted mesh in which coding agents find each other, hand over tasks and get results back."
LABEL org.opencontainers.image.version="$VERSION"
LABEL org.opencontainers.image.revision="$REVISION"
LABEL org.opencontainers.image.source="$SOURCE"
LABEL org.opencontainers.image.base.name="docker.io/library/node:24-bookworm-slim"
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 1000:1000
ENTRYPOINT ["ardactl"]
CMD ["--help"]
