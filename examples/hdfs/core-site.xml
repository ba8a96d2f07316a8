<configuration>
  <property><name>fs.defaultFS</name><value>hdfs://hdfs-namenode:8020</value></property>
  <property><name>hadoop.tmp.dir</name><value>/data</value></property>
</configuration>
