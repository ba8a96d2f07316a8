import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;

/** Prints KEY=VALUE for each key, as HBase resolves it from hbase-site.xml. */
public class Settings {
    public static void main(String[] keys) {
        Configuration conf = HBaseConfiguration.create();
        for (String key : keys) {
            System.out.println(key + "=" + conf.get(key));
        }
    }
}
