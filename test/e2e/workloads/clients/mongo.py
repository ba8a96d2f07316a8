"""The client of the MongoDB test, with the official driver.

mongo.py initiate HOST:PORT,...   form the replica set "rs", as the example's initiate.js does in mongosh
mongo.py write URI                write a document to a majority, and print what the driver knows, as JSON
mongo.py write-on URI             write until another member has become the primary, and then print the same
"""

import json
import sys
import time

import pymongo

command, target = sys.argv[1:]
if command == "initiate":
    hosts = target.split(",")
    members = [{"_id": i, "host": host} for i, host in enumerate(hosts)]
    pymongo.MongoClient(hosts[0], directConnection=True).admin.command("replSetInitiate", {"_id": "rs", "members": members})
    sys.exit()

client = pymongo.MongoClient(target, w="majority", serverSelectionTimeoutMS=90_000)
orders = client.shop.orders
orders.insert_one({})
first_primary, written = client.primary, 1
while command == "write-on" and client.primary in (first_primary, None):
    time.sleep(0.1)
    orders.insert_one({})
    written += 1
if command == "write-on":
    orders.insert_one({})
    written += 1
hello = client.admin.command("hello")
reached = [f"{host}:{port}" for host, port in client.nodes]
print(json.dumps({"primary": hello["primary"], "reached": reached, "written": written, "stored": orders.count_documents({})}))
