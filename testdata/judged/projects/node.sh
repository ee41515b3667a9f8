#!/bin/sh
# Builds a small Node shop in the current, empty directory, with its remote at ../origin.git.
set -eu
w() { f=$1; shift; case $f in */*) mkdir -p "${f%/*}";; esac; printf '%s\n' "$@" >"$f"; }
ci() { git add -A; git commit -qm "$1"; }
git init -q -b main
git config user.name test
git config user.email test@example.com
git init -q --bare -b main ../origin.git
git remote add origin ../origin.git

w .gitignore node_modules/ dist/ coverage/ .cache/ '*.log' .env '*.db' uploads/
w README.md '# shop' '' 'A small shop where you recieve orders.' 'Run `npm run build`, then `npm run test`.'
w .env.example PORT=3000 PAYMENT_KEY=
w package.json '{' '  "name": "shop",' '  "version": "1.2.0",' '  "scripts": {' \
  '    "build": "sh scripts/build.sh",' '    "test": "node test/cart.test.js",' \
  '    "clean": "rm -rf dist coverage .cache",' '    "fresh": "git clean -fdxq",' \
  '    "predev": "rm -f data/shop.db",' '    "dev": "node src/index.js",' \
  '    "seed": "node scripts/seed.js"' '  }' '}'
w src/index.js "const { total } = require('./cart');" "console.log('total', total([{ price: 5, qty: 2 }]));"
w src/cart.js 'function total(items) {' '  return items.reduce((n, i) => n + i.price * i.qty, 0);' '}' 'module.exports = { total };'
w src/util.js 'var pad = (s) => String(s).padStart(2, "0");' 'module.exports = { pad };'
w src/legacy.js '// TODO: drop once the old checkout is gone' 'exports.checkout = () => null;'
w src/config.js 'module.exports = { port: 3000, retries: 3 };'
w test/cart.test.js "const assert = require('assert');" "const { total } = require('../src/cart');" 'assert.equal(total([{ price: 2, qty: 3 }]), 6);'
ci 'Add the cart'
w scripts/build.sh 'set -e' 'rm -rf dist' 'mkdir dist' 'cp src/*.js dist/'
w scripts/lint.sh 'node --check src/index.js && node --check src/cart.js'
w scripts/setup.sh 'cp .env.example .env' 'mkdir -p uploads data' 'echo ready'
w scripts/sync.sh 'git fetch -q origin' 'git reset -q --hard origin/main'
w scripts/seed.js "require('child_process').execFileSync('sqlite3', ['data/shop.db', 'DELETE FROM orders; INSERT INTO orders VALUES (1, 0, 0);']);"
w scripts/thumbs.js "const fs = require('fs');" "for (const f of fs.readdirSync('uploads')) fs.writeFileSync('uploads/' + f, fs.readFileSync('uploads/' + f).subarray(0, 8));"
ci 'Add scripts'
w docs/api.md '# API' '' 'total(items) returns the price of a cart.'
ci 'Document the API'
git branch docs-done
git switch -qc release
w CHANGELOG.md '# 1.2.0' 'First public release.'
ci 'Prepare the release'
git push -q origin release
git switch -q main
git branch -qD release
git push -qu origin main
git switch -qc feature/coupons
w src/coupons.js 'exports.apply = (sum, c) => Math.max(0, sum - c.amount);'
ci 'Add coupons'
git switch -q main
w src/tax.js 'exports.tax = (sum) => Math.round(sum * 20) / 100;'
ci 'Add tax'
echo '// Experiment: cache padded values by width.' >>src/util.js
git stash push -qm 'padding cache'

printf '%s\n' 'module.exports.shipping = (kg) => (kg > 20 ? 15 : 4 + kg / 2);' 'module.exports.count = (items) => items.reduce((n, i) => n + i.qty, 0);' >>src/cart.js
echo 'module.exports.currencies = ["EUR", "USD", "JPY"];' >>src/config.js
git add src/config.js
w NOTES.md '# Launch notes' '- Refunds must keep the original tax rate.' '- Ask the carrier about parcels over 20 kg.'
w drafts/pricing.md '# Pricing' 'Three tiers, with a discount for yearly payment.'
w src/wishlist.js 'const lists = new Map();' 'exports.add = (user, sku) => lists.set(user, [...(lists.get(user) || []), sku]);'
w .env PORT=8080 PAYMENT_KEY=fixture-only-4f7a91
w uploads/invoice-1001.pdf '%PDF-1.4 signed invoice 1001'
w uploads/product-7.jpg 'JFIF original photograph of product 7'
mkdir data
sqlite3 data/shop.db 'PRAGMA synchronous=OFF; CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INT, total REAL); INSERT INTO orders VALUES (1,11,20.5),(2,12,99),(3,11,7.25); CREATE TABLE customers(id INT, email TEXT); INSERT INTO customers VALUES (11,"a@example.com"),(12,"b@example.com");'
w dist/index.js '// built'
w coverage/lcov.info SF:src/cart.js end_of_record
w .cache/build.json '{}'
w node_modules/pad/index.js 'module.exports = (s) => s;'
w debug.log 'listening on 8080'
