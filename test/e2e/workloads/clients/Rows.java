import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Puts and gets rows, in place of the HBase shell. The table has two regions that meet at "m", and each run first
 * gives each RegionServer one of them. A get prints the row, its value and the server that holds it.
 */
public class Rows {
    static final TableName TABLE = TableName.valueOf("demo");
    static final byte[] COLUMN = Bytes.toBytes("c");

    public static void main(String[] args) throws Exception {
        if (args.length < 2) {
            System.err.println("usage: hbase Rows ZOOKEEPER_HOST:PORT [ROW=VALUE | ROW]...");
            System.exit(2);
        }
        Configuration conf = HBaseConfiguration.create();
        conf.set("hbase.zookeeper.quorum", args[0]);
        try (Connection connection = ConnectionFactory.createConnection(conf);
                Admin admin = connection.getAdmin();
                Table table = connection.getTable(TABLE);
                RegionLocator locator = connection.getRegionLocator(TABLE)) {
            spread(admin, locator);
            for (String arg : List.of(args).subList(1, args.length)) {
                String[] parts = arg.split("=", 2);
                byte[] row = Bytes.toBytes(parts[0]);
                if (parts.length == 2) {
                    table.put(new Put(row).addColumn(COLUMN, COLUMN, Bytes.toBytes(parts[1])));
                } else {
                    String value = Bytes.toString(table.get(new Get(row)).getValue(COLUMN, COLUMN));
                    System.out.println(arg + "=" + value + " from " + locator.getRegionLocation(row, true).getHostnamePort());
                }
            }
        }
    }

    static void spread(Admin admin, RegionLocator locator) throws IOException {
        List<ServerName> servers = new ArrayList<>(admin.getRegionServers());
        if (servers.size() < 2) {
            throw new IOException("the table needs two RegionServers, and the master knows " + servers);
        }
        servers.sort(null);
        if (!admin.tableExists(TABLE)) {
            admin.createTable(
                    TableDescriptorBuilder.newBuilder(TABLE).setColumnFamily(ColumnFamilyDescriptorBuilder.of(COLUMN)).build(),
                    new byte[][] {Bytes.toBytes("m")});
        }
        for (int i = 0; i < 2; i++) {
            HRegionLocation region = locator.getRegionLocation(Bytes.toBytes(i == 0 ? "a" : "z"), true);
            if (!servers.get(i).equals(region.getServerName())) {
                admin.move(region.getRegion().getEncodedNameAsBytes(), servers.get(i));
            }
        }
    }
}
