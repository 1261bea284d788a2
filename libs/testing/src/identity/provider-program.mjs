// A real OpenID provider on loopback. `POST /control` changes its accounts, keys and availability.
import { createServer } from 'node:http';
import { json, text } from 'node:stream/consumers';
import Provider from 'oidc-provider';

const state = { accounts: {}, keys: [], redirectUris: [], clientSecret: '', outagePaths: [] };
const stats = { refreshCount: 0, reuseCount: 0, outageRequestCount: 0, secrets: [] };
let provider;

// The library's own pages load a font from the internet.
const renderPage = (title, body = '') => `<!doctype html><title>${title}</title><h1>${title}</h1>${body}`;
const renderDeviceForm = (id) => (context, form) => {
  context.body = renderPage('Device', `${form}<button form="${id}">Continue</button>`);
};

function createProvider(issuer) {
  const created = new Provider(issuer, {
    clients: [
      {
        client_id: 'arda',
        client_secret: state.clientSecret,
        redirect_uris: state.redirectUris,
        grant_types: ['authorization_code', 'refresh_token', 'urn:ietf:params:oauth:grant-type:device_code'],
      },
    ],
    jwks: { keys: state.keys },
    cookies: { keys: ['cookie-key'] },
    claims: { email: ['email', 'email_verified'], profile: ['preferred_username', 'groups'] },
    findAccount: (_context, sub) =>
      state.accounts[sub] ? { accountId: sub, claims: () => ({ ...state.accounts[sub], sub }) } : undefined,
    pkce: { required: () => true },
    rotateRefreshToken: true,
    renderError: (context, { error }) => void (context.body = renderPage('Error', error)),
    features: {
      devInteractions: { enabled: false },
      deviceFlow: {
        enabled: true,
        userCodeInputSource: renderDeviceForm('op.deviceInputForm'),
        userCodeConfirmSource: renderDeviceForm('op.deviceConfirmForm'),
        successSource: (context) => void (context.body = renderPage('Approved')),
      },
    },
  });
  created.use(async (context, next) => {
    await next();
    if (context.oidc?.route === 'device_authorization') context.body.interval = 1;
    if (context.oidc?.route !== 'token' || context.status !== 200) return;
    if (context.oidc.params.grant_type === 'refresh_token') stats.refreshCount++;
    stats.secrets.push(context.body.refresh_token, context.body.access_token, context.body.id_token);
  });
  created.on('grant.error', (_context, error) => {
    if (error.error_detail === 'refresh token already used') stats.reuseCount++;
  });
  return created;
}

async function handleInteraction(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === 'GET') {
    const form =
      '<form method="post"><label>Account <input name="account"></label><button>Log in</button></form>';
    return response.setHeader('content-type', 'text/html').end(renderPage('Test provider', form));
  }
  const accountId = new URLSearchParams(await text(request)).get('account');
  if (!state.accounts[accountId]) {
    const result = { error: 'access_denied', error_description: 'the account is disabled' };
    return provider.interactionFinished(request, response, result);
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

async function handleRequest(request, response) {
  if (request.url === '/control') {
    const changes = await json(request);
    Object.assign(state, changes);
    // Grants and tokens survive, because the library's memory store is shared.
    if (changes.keys || changes.redirectUris) provider = createProvider(`http://${request.headers.host}`);
    return response.end(JSON.stringify(stats));
  }
  if (state.outagePaths.some((path) => request.url.startsWith(path))) {
    stats.outageRequestCount++;
    return response.writeHead(503).end();
  }
  if (request.url.startsWith('/interaction/')) return handleInteraction(request, response);
  return provider.callback()(request, response);
}

const server = createServer(handleRequest).listen(0, '127.0.0.1', () =>
  console.log(`listening on http://127.0.0.1:${server.address().port}`),
);
