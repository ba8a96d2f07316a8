<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <xi:include href="file:///listener/listener.xml"/>
  <xi:include href="file:///etc/hbase/common.xml"/>

  <property><name>hbase.rest.port</name><value>${listener.bind-port.rest-http}</value></property>
  <property><name>hbase.rest.info.port</name><value>${listener.bind-port.ui-http}</value></property>

  <!-- HBase ignores this key. It shows the endpoint on the server's /conf page. -->
  <property><name>hbase.listener.endpoint</name><value>${listener.endpoint.rest-http}</value></property>
</configuration>
