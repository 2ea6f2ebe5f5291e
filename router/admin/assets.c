#include "router/admin/assets.h"

#include "router/admin/api.h"

#include <string.h>

static bool header_has(const struct api_call *call, const char *name, const char *text)
{
    const char *value = api_header(call, name);
    return value && strstr(value, text);
}

void assets_send(struct api_call *call, const struct asset *asset)
{
    bool known = header_has(call, "If-None-Match", asset->etag);

    api_add_header(call, "ETag", asset->etag);
    api_add_header(call, "Cache-Control", "no-cache");
    api_add_header(call, "Vary", "Accept, Accept-Encoding");
    if (!known && header_has(call, "Accept-Encoding", "gzip")) {
        api_add_header(call, "Content-Encoding", "gzip");
        buf_add(&call->reply, asset->gzip, asset->gzip_size);
    } else if (!known) {
        buf_add(&call->reply, asset->data, asset->size);
    }
    api_send(call, known ? API_NOT_MODIFIED : API_OK, asset->type);
}

static const struct asset *find(const char *name)
{
    const struct asset *asset = web_assets;

    while (asset->name && strcmp(asset->name, name) != 0)
        asset++;
    return asset->name ? asset : NULL;
}

void assets_send_web(struct api_call *call, const char *path)
{
    const struct asset *asset = find(path + 1);

    /* Not for every client: a health check with a mistyped path must fail. */
    if (!asset && (!path[1] || header_has(call, "Accept", "text/html")))
        asset = find("index.html");
    if (asset)
        assets_send(call, asset);
    else
        api_fail(call, API_NOT_FOUND, "no such path; /api/openapi.json lists them");
}
