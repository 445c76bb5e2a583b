// Puts as much of ClickHouse's HTTP interface as opscope uses in front of the engine in npm's chdb:
// node chdb_server.js PACKAGE DIRECTORY. Writes its port to DIRECTORY/port. The cluster "lone" has
// one shard, which the engine knows to be itself by the port.
"use strict";

const fs = require("node:fs");
const http = require("node:http");
const { buffer } = require("node:stream/consumers");

const [chdb, home] = process.argv.slice(2);
const rowsPath = `${home}/rows`;
/** @type {{queryAsync(sql: string, options: object): Promise<{bytes(): Uint8Array}>}} */
let session;

/**
 * @param {string} sql
 * @returns {Promise<Uint8Array>}
 */
async function execute(sql) {
	return (await session.queryAsync(sql, { format: "RowBinary" })).bytes();
}

/**
 * @param {string} sql An INSERT that ends in its format.
 * @param {Uint8Array} rows
 */
function insert(sql, rows) {
	fs.writeFileSync(rowsPath, rows);
	return execute(sql.replace(/ FORMAT /, ` FROM INFILE '${rowsPath}' FORMAT `));
}

/**
 * @param {http.IncomingMessage} request
 * @returns {Promise<Uint8Array>}
 */
async function answer(request) {
	const parameters = new URL(request.url ?? "", "http://127.0.0.1").searchParams;
	const headers = { "content-type": request.headers["content-type"] ?? "" };
	const sql = parameters.get("query") ?? "";
	const body = await buffer(request);

	if (sql.startsWith("INSERT")) return insert(sql, body);
	if (headers["content-type"].startsWith("multipart/")) {
		for (const [name, file] of await new Response(body, { headers }).formData()) {
			const columns = parameters.get(`${name}_structure`);

			await execute(`DROP TEMPORARY TABLE IF EXISTS ${name}`);
			await execute(`CREATE TEMPORARY TABLE ${name} (${columns})`);
			await insert(
				`INSERT INTO ${name} FORMAT ${parameters.get(`${name}_format`)}`,
				new Uint8Array(await new Response(file).arrayBuffer()),
			);
		}
	}
	return execute(sql);
}

const server = http.createServer((request, response) => {
	answer(request).then(
		(rows) => response.end(rows),
		(error) => response.writeHead(500).end(error.message),
	);
});

server.listen(0, "127.0.0.1", () => {
	const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
	const replica = `<replica><host>127.0.0.1</host><port>${port}</port></replica>`;

	fs.writeFileSync(
		`${home}/config.xml`,
		`<clickhouse><tcp_port>${port}</tcp_port>
		<remote_servers><lone><shard>${replica}</shard></lone></remote_servers></clickhouse>`,
	);
	session = new (require(chdb).Session)(`${home}/data`, {
		connectionArgs: [`--config-file=${home}/config.xml`],
	});
	fs.writeFileSync(`${home}/port`, `${port}\n`);
});
