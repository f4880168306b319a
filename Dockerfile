# The HTTP server. See docs/deployment.md: this image has not been built by any test.
FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts && rm -rf src scripts .cache

FROM node:24-bookworm-slim
ENV NODE_ENV=production XDG_CACHE_HOME=/var/cache/lakehouse XDG_STATE_HOME=/var/lib/lakehouse
RUN install -d -o node -g node /var/cache/lakehouse /var/lib/lakehouse
COPY --from=build /app /app
# The user `node`, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /etc/lakehouse
VOLUME /var/lib/lakehouse
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8080/healthz').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["serve", "--http", "0.0.0.0:8080"]
